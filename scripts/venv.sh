# Sourced by the other scripts: `use_venv NAME EXTRAS` makes a virtual environment in the checkout,
# installs irislatch into it when pyproject.toml has changed, and puts it first on PATH. It takes
# $PYTHON, or else the version in .python-version, or else python3.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

use_venv() {
    local venv="$root/$1" python wanted
    python=${PYTHON:-$(command -v "python$(cat "$root/.python-version")" || echo python3)}
    wanted="$root $python $(cksum < "$root/pyproject.toml")"
    if [ "$(cat "$venv/installed" 2> /dev/null)" != "$wanted" ]; then
        echo "Installing irislatch into $venv" >&2
        (cd "$root" && "$python" -m venv --clear "$venv")  # pyenv goes by the folder
        "$venv/bin/python" -m pip install --quiet --editable "$root$2" >&2
        echo "$wanted" > "$venv/installed"
    fi
    PATH="$venv/bin:$PATH"
}
