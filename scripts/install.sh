#!/bin/sh
# Usage: install.sh PYTHON VENV EXTRAS [PIP OPTIONS]. Makes the environment and installs fairlib into it.
set -eu
python=$1 venv=$2 extras=$3
shift 3
torch=2.13.0

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "fairlib needs Python 3.11 or newer: run make with PYTHON=python3.12, for example." >&2
    exit 1
}
[ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
pip() { "$venv/bin/python" -m pip --disable-pip-version-check --quiet "$@"; }
uv_install() {
    [ -x "$venv/bin/uv" ] || pip install uv
    "$venv/bin/uv" pip install --quiet --python "$venv/bin/python" "$@"
}

needs_torch() { echo ",$extras," | grep -Eq ',(hf|audio|sentence-transformers|all|dev),'; }

echo "Installing packages into $venv. The first time takes a minute or more." >&2
# On Linux the default torch brings gigabytes of CUDA, of no use without a GPU.
if needs_torch && [ "$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1 &&
    ! pip show torch 2>/dev/null; then
    pip install --no-deps --no-compile "torch==$torch+cpu" 2>/dev/null ||
        uv_install --torch-backend cpu "torch==$torch" ||
        echo "No CPU build of torch was found, so the default build is used." >&2
fi
# pip reads the user's own settings, such as a mirror, but takes minutes over dev's 260 packages.
if [ "$extras" = dev ]; then
    uv_install --editable ".[$extras]" "$@"
else
    pip install --editable ".[$extras]" "$@"
fi
