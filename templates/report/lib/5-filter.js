// A table's filter: words that a row must contain, and conditions on its columns, such as `total_ms >= 20, status != ok`.

const SIGN = "!=|<>|<=|>=|==|[=<>≠≤≥]";
const SPELLINGS = { "==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=" };
const ORDERS = { "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b };
const TRUTHS = new Map([["yes", true], ["true", true], ["1", true], ["no", false], ["false", false], ["0", false]]);
// A comma belongs to a value, as in 1,000 or 2,4, unless a space or the next condition follows it.
const VALUE = String.raw`"[^"]*"|'[^']*'|(?:[^\s,]|,(?!\s|$|[\w.]+\s*(?:${SIGN})))*`;
const TERM = new RegExp(String.raw`([\w.]+)\s*(${SIGN})\s*(${VALUE})|"[^"]*"|[^\s,]+`, "g");

const unquoted = (text) => text.replace(/^(["'])(.*)\1$/, "$2");

/** A number, perhaps with thousands parted and with its column's unit. NaN for anything else. */
function numberIn(text, key) {
  const unit = unitOf(key)[1].toLowerCase();
  const digits = unit && text.endsWith(unit) ? text.slice(0, -unit.length) : text;
  return digits.trim() ? Number(/^-?\d{1,3}(,\d{3})+(\.\d*)?$/.test(digits) ? digits.replaceAll(",", "") : digits) : Number.NaN;
}

/** The test of a row, or in words why there can be none. */
function condition(rows, key, sign, wanted) {
  const type = typeof rows.find((row) => row[key] != null && row[key] !== "")?.[key];
  const [amount, options] = [numberIn(wanted, key), [wanted, ...wanted.split(",")]];
  if (!wanted) return "it lacks a value";
  if (type === "undefined") return `${key} is empty in every row`;
  if (ORDERS[sign]) {
    if (Number.isNaN(amount)) return `${wanted} is not a number`;
    const read = (row) => (type === "boolean" ? Number.NaN : numberIn(String(row[key] ?? ""), key));
    return rows.every((row) => Number.isNaN(read(row))) ? `${key} holds no numbers` : (row) => ORDERS[sign](read(row), amount);
  }
  if (type === "boolean" && !TRUTHS.has(wanted)) return `${key} is yes or no`;
  const amounts = options.map((option) => numberIn(option, key)).filter((option) => !Number.isNaN(option));
  if (type === "number" && !amounts.length) return `${wanted} is not a number`;
  function equals(value) {
    if (type === "boolean") return value === TRUTHS.get(wanted);
    // A figure also equals what the table shows of it, and a status is shown with spaces.
    const texts = [String(value ?? ""), cellText(key, value)].map((text) => text.toLowerCase());
    return texts.some((text) => options.includes(text) || text.replaceAll("_", " ") === wanted || amounts.includes(numberIn(text, key)));
  }
  return (row) => equals(row[key]) === (sign === "=");
}

/** Words are looked for in the columns `shown`, and a condition may name any. A term that is not understood is left out. */
function filtered(rows, query, shown, own) {
  const keys = unique([...shown, ...Object.keys(rows[0] ?? {})]);
  const containing = (word) => (row) => shown.some((key) => cellText(key, row[key]).toLowerCase().includes(word));
  function testOf([term, name, sign, value]) {
    const words = containing(unquoted(term));
    if (!name) return new RegExp(`^(${SIGN})`).test(term) && !rows.some(words) ? "it lacks a column" : words;
    const key = keys.find((key) => [name, `param.${name}`].includes(key.toLowerCase())) ?? keys.find((key) => slug(own[key]?.[0] ?? labelOf(key)) === slug(name));
    if (key) return condition(rows, key, SPELLINGS[sign] ?? sign, unquoted(value));
    // Such as elementwise_kernel<AddFunctor>.
    return rows.some(words) ? words : `there is no column ${name}. Those shown are ${shown.map((key) => key.replace(/^param\./, "")).join(", ")}`;
  }
  const terms = [...query.toLowerCase().matchAll(TERM)].filter(([term]) => !["and", "&", "&&"].includes(term));
  const tests = terms.map((term) => (["or", "|", "||"].includes(term[0]) ? "all terms must hold. For either of two values, write column=a,b" : testOf(term)));
  return {
    matches: rows.filter((row) => tests.every((test) => typeof test === "string" || test(row))),
    faults: tests.flatMap((test, index) => (typeof test === "string" ? `“${terms[index][0]}” is not understood, and left out: ${test}.` : [])),
  };
}
