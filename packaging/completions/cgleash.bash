# shellcheck shell=bash
_cgleash() {
  # shellcheck disable=SC2034 # _init_completion sets them all.
  local cur prev words cword split i choices
  _init_completion -s || return
  local valued='-m --memory --margin --soft --on-soft --borrow --reserve --warn-signal --protect --swap --on-oom
    --time --cpu-time --processes --stall-timeout --linger --cgroup --enforce --user --label --input --input-size
    --history --report --report-format --timeline --timeline-with --config'
  local switches='--no-new-privs --check --verbose --quiet --help --version'
  [[ ${COMP_WORDS[0]} != *cgleash-fit ]] || valued+=' --budget --retries --default' switches+=' --overbook'

  # After our options, the job's own completion takes over.
  for ((i = 1; i <= COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- ]] && ((i < COMP_CWORD)); then
      _command_offset $((i + 1))
      return
    elif [[ ${COMP_WORDS[i]} != -* ]]; then
      _command_offset "$i"
      return
    elif [[ " $valued --mem " == *[[:space:]]"${COMP_WORDS[i]}"[[:space:]]* ]]; then
      [[ ${COMP_WORDS[i + 1]-} != = ]] || ((++i))
      ((++i))
    fi
  done

  case $prev in
    --on-soft) choices='lift stop' ;;
    --on-oom) choices='job process' ;;
    --enforce) choices='auto kernel poll off' ;;
    --report-format) choices='json classad text' ;;
    --timeline-with) choices='cpu io processes cpu,io,processes' ;;
    --warn-signal) choices='HUP INT TERM USR1 USR2 XCPU' ;;
    --user) choices=$(compgen -u) ;;
    --cgroup | --history) _filedir -d ;;
    --input | --report | --timeline | --config) _filedir ;;
    *) [[ $cur != -* ]] || choices="$valued $switches" ;;
  esac
  [[ -z ${choices-} ]] || mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
} && complete -F _cgleash cgleash cgleash-fit
