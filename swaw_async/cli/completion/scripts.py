"""The scripts that teach each shell to ask `swaw complete`.

It answers with one candidate a line, then a tab and its description, or with the one line `:files`.
A candidate that ends in `/` or `=` gets no space after it. No script evaluates what it is given.
"""

_BASH = r"""# swaw completion for bash. Load it with: eval "$(swaw completion bash)"
_swaw() {
    local candidate description line="${COMP_LINE:0:COMP_POINT}"
    local current="${line##*[[:space:]]}" program="${1/#\~\//$HOME/}"
    COMPREPLY=()
    while IFS=$'\t' read -r candidate description; do
        # bash replaces only what follows an equals sign.
        [[ $current == *=* && $2 != "$current" ]] && candidate="${candidate#"${current%=*}="}"
        case $candidate in
            :files) compopt -o default +o nospace 2>/dev/null ;;
            *[/=]) COMPREPLY+=("$candidate") ;;
            *) COMPREPLY+=("$candidate ") ;;
        esac
    done < <(command "$program" complete "--line=$line" 2>/dev/null)
}
complete -o nospace -F _swaw swaw
"""

_ZSH = r"""#compdef swaw
# swaw completion for zsh. Load it, after compinit, with: eval "$(swaw completion zsh)"
_swaw() {
    local candidate description program="${${(Q)words[1]}/#\~\//$HOME/}" result=1
    local -a whole partial
    while IFS=$'\t' read -r candidate description; do
        case $candidate in
            :files) compset -P '*='; _files; return ;;
            *[/=]) partial+=("$candidate${description:+:${description//\\/\\\\}}") ;;
            *) whole+=("$candidate${description:+:${description//\\/\\\\}}") ;;
        esac
    done < <(command "$program" complete "--current=${(Q)PREFIX}" -- \
        "${(@Q)words[2,CURRENT-1]}" 2>/dev/null)
    _describe swaw whole && result=0
    _describe swaw partial -S '' && result=0
    return result
}
if [[ $funcstack[1] == _swaw ]]; then _swaw "$@"; else compdef _swaw swaw; fi
"""

_FISH = r"""# swaw completion for fish. Load it with: swaw completion fish | source
function __swaw_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -e words[1]
    command -q $program; or return
    set -l candidates (command $program complete "--current=$current" -- $words 2>/dev/null)
    if test "$candidates[1]" = :files
        __fish_complete_path "$current"
    else
        string join \n -- $candidates
    end
end
complete -c swaw -e
complete -c swaw -f -k -a '(__swaw_complete)'
"""

_POWERSHELL = r"""# swaw completion for PowerShell.
# Load it with: swaw completion powershell | Out-String | Invoke-Expression
Register-ArgumentCompleter -Native -CommandName swaw, swaw.exe -ScriptBlock {
    param($current, $ast, $cursor)
    $words = @($ast.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor } |
        ForEach-Object {
            if ($_ -is [System.Management.Automation.Language.StringConstantExpressionAst]) {
                $_.Value
            } else { $_.Extent.Text }
        })
    $request = @('complete', "--current=$current", '--') + @($words | Select-Object -Skip 1)
    $lines = @(& $words[0] @request 2>$null)
    # With no result PowerShell offers files; an empty one keeps it from that.
    if ($lines.Count -eq 0) { return '' }
    foreach ($line in $lines | Where-Object { $_ -ne ':files' }) {
        $candidate, $description = $line -split "`t", 2
        if (-not $description) { $description = $candidate }
        [System.Management.Automation.CompletionResult]::new(
            $candidate, $candidate, 'ParameterValue', $description)
    }
}
"""

SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH, "powershell": _POWERSHELL}
