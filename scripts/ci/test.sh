# shellcheck shell=bash
# NVIDIA's header checks our NVML declarations, and pyarrow our recordings. Without them, those tests skip.
if command -v micromamba >/dev/null; then
  export CUDA_HOME=${XDG_CACHE_HOME:-$HOME/.cache}/isometer/nvml-header
  [[ -d $CUDA_HOME/targets ]] || micromamba create --quiet --yes --prefix "$CUDA_HOME" --channel conda-forge --no-deps cuda-nvml-dev
  arrow=${XDG_CACHE_HOME:-$HOME/.cache}/isometer/pyarrow
  [[ -x $arrow/bin/python3 ]] || micromamba create --quiet --yes --prefix "$arrow" --channel conda-forge pyarrow-core
  export PYARROW_PYTHON=$arrow/bin/python3
fi
npm test
