# shellcheck shell=bash
# NVIDIA's header, to check our NVML declarations against. Without it, those tests skip.
if command -v micromamba >/dev/null; then
  export CUDA_HOME=${XDG_CACHE_HOME:-$HOME/.cache}/isometer/nvml-header
  [[ -d $CUDA_HOME/targets ]] || micromamba create --quiet --yes --prefix "$CUDA_HOME" --channel conda-forge --no-deps cuda-nvml-dev
fi
npm test
