#!/usr/bin/env bash
# Install irislatch on JetPack 6 or 7, on top of JetPack's own TensorRT and OpenCV.
#
#   sudo deploy/jetson/install.sh                  from the network
#   deploy/jetson/install.sh --collect FOLDER      on a connected Jetson: fill a wheelhouse
#   sudo deploy/jetson/install.sh --from FOLDER    on one with the same JetPack and no network
#
# With --no-service last, it only makes the virtual environment, as an image build needs.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
venv=${VENV:-/opt/irislatch}
export PATH="/usr/local/cuda/bin:$PATH"  # pycuda is built with nvcc, and compiles with it

fail() { echo "Error: $*" >&2; exit 2; }

collect() {
    local wheels=$1 scratch
    scratch=$(mktemp -d)
    python3 -m venv "$scratch"
    mkdir -p "$wheels"
    rm -f "$wheels"/irislatch-*.whl
    "$scratch/bin/pip" wheel --no-deps --wheel-dir "$wheels" "$here/../.."
    # Every requirement but OpenCV: pip's has no GStreamer, and would shadow JetPack's, which in
    # turn was built against NumPy 1.
    python3 -m zipfile -e "$wheels"/irislatch-*.whl "$scratch/wheel"
    {
        sed -n 's/^Requires-Dist: //p' "$scratch"/wheel/*.dist-info/METADATA | grep -v -e opencv -e 'extra =='
        printf '%s\n' numpy==1.26.4 pycuda
    } > "$wheels/requirements.txt"
    "$scratch/bin/pip" wheel --wheel-dir "$wheels" -r "$wheels/requirements.txt"
    rm -r "$scratch"
}

install_from() {
    local wheels=$1
    python3 -m venv --system-site-packages "$venv"
    "$venv/bin/pip" install --no-index --find-links "$wheels" -r "$wheels/requirements.txt"
    "$venv/bin/pip" install --no-index --no-deps --force-reinstall "$wheels"/irislatch-*.whl
    "$venv/bin/python" -s -c 'import cv2, sys; sys.exit(not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER))' ||
        fail "the OpenCV that Python finds has no GStreamer. Remove pip's, and install JetPack's"
}

set_up_service() {
    id irislatch &> /dev/null || useradd --system --home-dir /var/lib/irislatch --shell /usr/sbin/nologin irislatch
    usermod --append --groups video,render irislatch
    install -d -o irislatch -g irislatch -m 700 /var/lib/irislatch /var/cache/irislatch
    [ -e /etc/irislatch.toml ] || install -g irislatch -m 640 "$here/irislatch.toml" /etc/irislatch.toml
    install -m 755 "$here/irislatch" /usr/local/bin/irislatch
    install -m 755 "$here/kiosk-browser" /usr/local/bin/irislatch-kiosk-browser
    install -m 644 "$here/irislatch.service" /etc/systemd/system/
    /usr/local/bin/irislatch init
    systemctl daemon-reload
    systemctl enable irislatch
    systemctl restart irislatch
    echo "Installed. Set the camera in /etc/irislatch.toml, then run: sudo irislatch doctor"
}

if [ "${1:-}" = --collect ]; then
    collect "${2:?name a folder}"
    exit
fi
# Found and not imported: an image build has no GPU driver.
python3 -c 'from importlib.util import find_spec as f; assert f("cv2") and f("ensurepip") and f("tensorrt")' ||
    fail "install JetPack's parts first: apt install nvidia-jetpack python3-venv python3-dev"
if [ "${1:-}" = --from ]; then
    install_from "${2:?name a folder}"
else
    wheels=$(mktemp -d)
    trap 'rm -r "$wheels"' EXIT
    collect "$wheels"
    install_from "$wheels"
fi
[ "${*: -1}" = --no-service ] || set_up_service
