# shellcheck shell=bash
_cgleash_report() {
  # shellcheck disable=SC2034 # _init_completion sets them all.
  local cur prev words cword split choices
  _init_completion -s || return
  case $cword:${words[1]},$prev,$cur in
    *,--by,*) choices='command user host label folder group' ;;
    *,--policy,*) choices='careful thrifty' ;;
    *,--chosen-at,*) choices='submit start' ;;
    *:advise,--format,*) choices='size mib submit snakemake nextflow classad-map sbatch qedit scontrol' ;;
    *:replay,--format,*) choices='table attempts' ;;
    *:top,--format,*) choices='table json prometheus classad' ;;
    *:list,--format,*) choices='table csv ids' ;;
    *,--verdict,*) choices='exited signaled memory-limit outer-limit host-memory outside-memory inner-limit
      soft-limit stalled not-started running lost time-limit process-limit' ;;
    *,--format,*) choices='table csv json html prometheus' ;;
    *,*,-*) choices='--timeline --output --by --since --wide --label --input --input-size --attempt --default
      --least --most --policy --chosen-at --verdict --once --verbose --format --help --version' ;;
    1:*) choices='show plot summary why advise replay top list' ;;
    *) _filedir ;;
  esac
  [[ -z ${choices-} ]] || mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
} && complete -F _cgleash_report cgleash-report
