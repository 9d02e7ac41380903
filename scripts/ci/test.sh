# shellcheck shell=bash
[[ -d $TOOLS-nvml ]] && export CUDA_HOME=$TOOLS-nvml
[[ -x $TOOLS/bin/python3 ]] && export PYARROW_PYTHON=$TOOLS/bin/python3
npm test
