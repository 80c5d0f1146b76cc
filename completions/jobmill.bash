# shellcheck shell=bash
# Completion for jobmill. Commands and options come from its help, and tasks from the daemon.

# Names from the daemon must not pass through compgen -W, which would expand them.
_jobmill_offer() {
  local name
  while IFS= read -r name; do
    [[ $name == "$1"* ]] && printf -v name %q "$name" && COMPREPLY+=("$name")
  done
}

_jobmill() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local program=("${COMP_WORDS[0]}") command='' task='' words=0 help='' index word
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=${COMP_WORDS[index]}
    if [[ $word == -- ]]; then
      ((index + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
      return 0
    elif [[ $word == --socket || ($word == -* && $help =~ [\ ,]$word(,[a-z-]+)*\ [A-Z]) ]]; then
      ((++index))
      [[ ${COMP_WORDS[index]} == = ]] && ((++index))
      # The shell splits NAME=AMOUNT into three words.
      [[ $word == --need && ${COMP_WORDS[index + 1]} == = ]] && ((index += 2))
      [[ $word == --socket ]] && ((index < COMP_CWORD)) && program+=("$word" "${COMP_WORDS[index]}")
    elif [[ $word != -* && -z $command ]]; then
      command=$word
      help=$("${program[@]}" help "$command" 2>/dev/null | grep '^  -')
    elif [[ $word != -* ]]; then
      ((++words == 1)) && task=$word
    fi
  done

  local choices=''
  if ((index > COMP_CWORD)); then
    case $previous in
      --task | --on-*) choices=$("${program[@]}" tasks --names 2>/dev/null) ;;
      --state) choices=$(printf '%s\n' waiting queued running succeeded failed cancelled) ;;
    esac
  elif [[ $current == -* ]]; then
    choices=$(grep -oE -- '--[a-z-]+' <<<"${help:---socket --json --help --version}")
  else
    case $command:$words in
      :0 | help:0)
        choices=$("${program[@]}" --help | sed -n '/^Commands/,$s/^  \([a-z]*\) .*/\1/p') ;;
      run:0 | submit:0 | map:0 | tasks:0 | pause:* | resume:*)
        choices=$("${program[@]}" tasks --names 2>/dev/null) ;;
      run:* | submit:* | map:*)
        # After the sign comes a value, which may be a file.
        [[ $previous == *[=:@] || $current == *[=:@]* ]] && return 0
        choices=$("${program[@]}" tasks --parameters -- "$task" 2>/dev/null)
        compopt -o nospace 2>/dev/null ;;
      exec:0) choices=$(compgen -c -- "$current") ;;
      pool:0) choices=$'set\nadd\ndismiss' ;;
      tokens:0) choices=$'list\ncreate\nrevoke\nlogin' ;;
      schedules:0) choices=$'set\nremove\nrun' ;;
      job:0) choices=$'result\nprogress\nfail\nspawn\ngather\ncheckpoint' ;;
    esac
  fi
  COMPREPLY=()
  [[ -z $choices ]] || _jobmill_offer "$current" <<<"$choices"
  return 0
}

complete -o default -F _jobmill jobmill
