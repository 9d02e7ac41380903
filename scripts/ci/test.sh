# shellcheck shell=bash
[[ -d $TOOLS-nvml ]] && export CUDA_HOME=$TOOLS-nvml
[[ -x $TOOLS/bin/python3 ]] && export PYARROW_PYTHON=$TOOLS/bin/python3
# Most tests wait more than they compute, so two files at a time nearly halve the stage.
npm test -- --fileParallelism --maxWorkers 2
