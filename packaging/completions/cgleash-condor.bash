# shellcheck shell=bash
_cgleash_condor() {
  local word=${COMP_WORDS[COMP_CWORD]} choices='check trial enforce undo'
  [[ $word != -* ]] || choices='--dry-run --help --version'
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
} && complete -F _cgleash_condor cgleash-condor
