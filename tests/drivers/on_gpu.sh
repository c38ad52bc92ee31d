#!/bin/sh
# Tests and times refold on the first GPU, from the folder that pack.py makes. Options go to gpu.py.
# With REFOLD_OPENCL_KERNELS=gpu, any device will do.
pack=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
export LD_LIBRARY_PATH="$pack/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

has_device() {
    "$pack/refold" devices --json | grep -q "\"type\": \"$1"
}

# Containers often have NVIDIA's library without the file that registers it.
find_gpu() {
    has_device gpu && return
    [ -n "$REFOLD_OPENCL_KERNELS" ] && has_device "" && return
    echo libnvidia-opencl.so.1 >"$scratch/nvidia.icd"
    export OCL_ICD_VENDORS="$scratch"
    has_device gpu
}

failed=0

# check NAME COMMAND...
check() {
    name=$1
    shift
    if "$@" >"$scratch/log" 2>&1; then
        echo "$name: passed"
    else
        echo "$name: FAILED"
        cat "$scratch/log"
        failed=1
    fi
}

if ! find_gpu; then
    echo "No OpenCL device is a GPU, and libnvidia-opencl.so.1 offers none." >&2
    exit 1
fi
"$pack/refold" devices
for group in $("$pack/test_opencl" --list); do
    check "$group" "$pack/test_opencl" "$group"
done
check "kernels in small groups" "$pack/test_opencl" kernels gpu64
for model in "$pack"/examples/*.onnx; do
    check "${model##*/}" "$pack/refold" optimize "$model" "$scratch/folded.onnx" --device opencl
done

if command -v python3 >/dev/null; then
    python3 -B "$pack/gpu.py" "$@" || failed=1
else
    echo "Nothing is timed: python3 is not installed."
fi
exit $failed
