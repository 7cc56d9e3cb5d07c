#!/bin/sh
# Print the path of a Python that bayescheck runs on. PYTHON names the one to use.
report='import sys; print(sys.executable) if (3, 12) <= sys.version_info < (3, 15) else sys.exit(1)'

if [ -n "${PYTHON:-}" ]; then
    "$PYTHON" -c "$report" && exit
else
    # pyenv offers an installed version only when it is asked for by name.
    for version in 3.13 3.12 3.14; do
        PYENV_VERSION=$version "python$version" -c "$report" 2>/dev/null && exit
    done
    python3 -c "$report" 2>/dev/null && exit
fi
found=$("${PYTHON:-python3}" --version 2>&1) || found="no Python"
echo "bayescheck needs Python 3.12 to 3.14, and found $found. Install one, or name it: make PYTHON=/path/to/python" >&2
exit 1
