# shellcheck shell=bash
# BASH_ENV of the program's shell scripts. One that replaces PYTHONPATH would lose the probe, so before each command
# the probe's folder is put back.
_profsweep_boot=${BASH_SOURCE[0]%/*}

_profsweep_keep() {
  [[ :${PYTHONPATH-}: == *:"$_profsweep_boot":* ]] || export PYTHONPATH=$_profsweep_boot${PYTHONPATH:+:$PYTHONPATH}
  [[ $1 == *PYTHONPATH=* ]] || return 0
  # `PYTHONPATH=. python` sets it after this has run, so a function takes the program's place for that one command.
  local word="(\"[^\"]*\"|'[^']*'|\\\$\\([^)]*\\)|[^ \"'])*" name
  local pattern="^([A-Za-z_0-9]+=$word +)*([^ =\`()]+)( |\$)"
  [[ $1 =~ $pattern ]] && eval "name=${BASH_REMATCH[3]}" 2>/dev/null && name=${name%% *} || return 0
  [[ $name != "${FUNCNAME[1]-}" && ($name == exec || $(type -t -- "$name") == file) ]] || return 0
  eval "$name() { unset -f '$name'; '$name' \"\${@/#PYTHONPATH=/PYTHONPATH=\$_profsweep_boot:}\"; }" || true
}

# shellcheck source=/dev/null
[[ ! -r ${PROFSWEEP_BASH_ENV-} ]] || . "$PROFSWEEP_BASH_ENV"
set -T
trap '{ _profsweep_keep "$BASH_COMMAND" "$_"; } 2>/dev/null' DEBUG
