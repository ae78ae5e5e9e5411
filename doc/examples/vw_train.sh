#!/bin/sh
# Trains one Vowpal Wabbit model on the files part-0, part-1... Each worker writes the same weights.
#
#   srun --muster=env=vw -N3 --ntasks-per-node=2 ./vw_train.sh

# shellcheck disable=SC2086
exec ${VW:-vw} $MUSTER_VW_ARGS --quiet --data "part-$MUSTER_RANK" \
  --cache_file "cache-$MUSTER_RANK" --passes 3 --holdout_off --readable_model "model-$MUSTER_RANK"
