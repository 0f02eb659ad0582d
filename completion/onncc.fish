# fish's completion for onncc. The program itself knows what may come next.

function __onncc_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --cut-at-cursor --current-token)
    command $words[1] --complete $words[2..] "$typed" 2>/dev/null
end

complete --command onncc --no-files --arguments '(__onncc_complete)'
complete --command onncc --force-files --condition 'not __onncc_complete >/dev/null'
