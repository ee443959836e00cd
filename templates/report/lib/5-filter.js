// A table's filter: words that a row must show, and conditions on its columns, such as `total_ms >= 20, status != ok`.
// Columns and values may be written as in the CSV file or as on screen.

const SIGN = "!=|<>|<=|>=|==|[=<>≠≤≥]";
const SPELLINGS = { "==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=" };
const ORDERS = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b };
const TRUTHS = new Map([["yes", true], ["true", true], ["1", true], ["no", false], ["false", false], ["0", false]]);
const UNIT_AFTER_A_SPACE = String.raw`(?<=\d)\s+(?:[mµu]?s|%|[kmg]b|[wj]|°c)(?=$|,|\s(?!\s*(?:${SIGN})))`;

const unquoted = (text) => text.replace(/^(["'])(.*)\1$/, "$2");
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
/** Alternatives of a pattern, the longest first, each with a | after it. */
const eitherOf = (texts) => unique(texts).sort((a, b) => b.length - a.length).map((text) => `${escaped(text)}|`).join("");

/** The terms of a query, each as [all of it, column, sign, value]. `names` and `phrases` hold together despite their spaces. */
function termsOf(query, names, phrases) {
  const name = String.raw`${eitherOf(names)}[\w./-]+`;
  // A comma belongs to a value, as in 1,000 or 2,4, unless a space or the next condition follows it.
  const comma = String.raw`,(?!\s|$|(?:${name})\s*(?:${SIGN}))`;
  const value = String.raw`"[^"]*"|'[^']*'|(?:${eitherOf(phrases)}[^\s,]|${comma})*(?:${UNIT_AFTER_A_SPACE})?`;
  const terms = query.matchAll(new RegExp(String.raw`(${name})\s*(${SIGN})\s*(${value})|"[^"]*"|[^\s,]+`, "g"));
  return [...terms].filter(([term]) => !["and", "&", "&&"].includes(term));
}

/** A number, perhaps with thousands parted and with its column's unit. NaN for anything else. */
function numberIn(text, key) {
  const unit = unitOf(key)[1].toLowerCase();
  const digits = (unit && text.endsWith(unit) ? text.slice(0, -unit.length) : text).trim();
  return digits ? Number(/^-?\d{1,3}(,\d{3})+(\.\d*)?$/.test(digits) ? digits.replaceAll(",", "") : digits) : Number.NaN;
}

/** The test of a row, or in words why there can be none. `spellings(row, key)` are the ways to write a cell. */
function condition(rows, key, sign, wanted, spellings) {
  const type = typeof rows.find((row) => row[key] != null && row[key] !== "")?.[key];
  const [amount, options] = [numberIn(wanted, key), [wanted, ...wanted.split(",")]];
  const noNumber = `${wanted} is not a number${unitOf(key)[1] && ` in ${unitOf(key)[1]}`}`;
  if (!wanted) return "it lacks a value";
  if (type === "undefined") return `${key} is empty in every row`;
  if (ORDERS[sign]) {
    if (Number.isNaN(amount)) return noNumber;
    const read = (row) => (type === "boolean" ? Number.NaN : numberIn(String(row[key] ?? ""), key));
    return rows.every((row) => Number.isNaN(read(row))) ? `${key} holds no numbers` : (row) => ORDERS[sign](read(row), amount);
  }
  if (type === "boolean" && !TRUTHS.has(wanted)) return `${key} is yes or no`;
  const amounts = options.map((option) => numberIn(option, key)).filter((option) => !Number.isNaN(option));
  if (type === "number" && !amounts.length) return noNumber;
  function equals(row) {
    if (type === "boolean") return row[key] === TRUTHS.get(wanted);
    return spellings(row, key).some((text) => options.includes(text) || amounts.includes(numberIn(text, key)));
  }
  return (row) => equals(row) === (sign === "=");
}

/**
 * Words are looked for in the columns `shown`, and a condition may name any. A term that is not understood is left out.
 * `textOf(row, key)` is what the table shows of a cell.
 */
function filtered(rows, typed, shown, own, textOf = (row, key) => cellText(key, row[key])) {
  const query = typed.toLowerCase();
  const keys = unique([...shown, ...Object.keys(rows[0] ?? {})]);
  const label = (key) => own[key]?.[0] ?? labelOf(key);
  const headings = (key) => [label(key), headingOf(key, label(key)), label(key).replace(/, ×$/, "")].map((text) => text.toLowerCase());
  const spellings = (row, key) => [String(row[key] ?? "").toLowerCase(), textOf(row, key).toLowerCase()];
  const containing = (word) => (row) => shown.some((key) => spellings(row, key).some((text) => text.includes(word)));

  function testOf([term, name, sign, value]) {
    if (["or", "|", "||"].includes(term)) return "all terms must hold. For either of two values, write column=a,b";
    const words = containing(unquoted(term));
    if (!name) return new RegExp(`^(${SIGN})`).test(term) && !rows.some(words) ? "it lacks a column" : words;
    const key =
      keys.find((key) => [name, `param.${name}`].includes(key.toLowerCase())) ??
      keys.find((key) => headings(key).includes(name)) ??
      keys.find((key) => slug(label(key)) === slug(name));
    if (key) return condition(rows, key, SPELLINGS[sign] ?? sign, unquoted(value), spellings);
    // Such as elementwise_kernel<AddFunctor>.
    return rows.some(words) ? words : `there is no column ${name}. Those shown are ${shown.map(label).join("; ")}`;
  }

  const isPhrase = (text) => text.includes(" ") && query.includes(text);
  const hasCondition = new RegExp(SIGN).test(query);
  const phrases = hasCondition ? rows.flatMap((row) => shown.map((key) => textOf(row, key).toLowerCase()).filter(isPhrase)) : [];
  const terms = termsOf(query, keys.flatMap(headings), phrases);
  const tests = terms.map(testOf);
  return {
    matches: rows.filter((row) => tests.every((test) => typeof test === "string" || test(row))),
    faults: tests.flatMap((test, index) => (typeof test === "string" ? `“${terms[index][0]}” is not understood, and left out: ${test}.` : [])),
  };
}
