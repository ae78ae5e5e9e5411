#!/usr/bin/env bats
# Real Vowpal Wabbit workers, with the step as their spanning-tree server.
# shellcheck disable=SC2016

load ../helpers

export VW="$TESTS/../build/clients/vw/bin/python -m vowpalwabbit" TRAIN=$TESTS/../doc/examples/vw_train.sh
export OMP_NUM_THREADS=1

# Each worker's data has a feature that no other has.
setup() {
  cd "$(as_user mktemp -d -p "$LAB/work")" || return
  for rank in 0 1 2 3 4; do repeated 10 "$((rank + 1)) | only$rank" >"part-$rank"; done
}

# expect_one_model WORKERS: all models are equal, with each worker's feature and the constant.
expect_one_model() {
  expect_status 0
  # Each line is INDEX:WEIGHT and the optimizer's state. The lines above them count local examples.
  expect "$(($1 + 1)) weights, each in every model" \
    test "$(grep -hE '^[0-9]+:' model-* | sort | uniq -c | awk '{ print $1 }')" = "$(repeated $(($1 + 1)) "$1")"
}

@test "Vowpal Wabbit: workers on three nodes end with the same weights" {
  run spread --muster=env=vw -N3 -n5 -m cyclic "$TRAIN"
  expect_one_model 5
}

@test "Vowpal Wabbit: training runs twice in one step, under muster run" {
  run as_user muster run --muster=env=vw -n 2 sh -ec '"$TRAIN"; rm "model-$MUSTER_RANK"; "$TRAIN"'
  expect_one_model 2
}

@test "Vowpal Wabbit: a duplicate node id is refused, and the worker that is left waiting does not hang" {
  run ! msrun --muster=env=vw -w n1,n2 sh -c 'MUSTER_VW_ARGS="${MUSTER_VW_ARGS% *} 0" exec "$TRAIN"'
  expect_text "muster: a Vowpal Wabbit worker on n2 is refused: --node 0 is a duplicate: it belongs to rank 0, on another node"
  expect_text "cannot complete: rank 1 on n2"
  expect_text "before joining; 1 rank was waiting"
}

@test "Vowpal Wabbit: a late worker is named, and another user cannot take its place" {
  msrun --muster=env=vw,warn=1 -w n1,n2 sh -c '[ "$MUSTER_RANK" = 0 ] || {
    echo "$MUSTER_VW_ARGS" >arguments; until [ -e go ]; do sleep 0.1; done; }; exec "$TRAIN"' &>said &
  launcher=$!
  eventually grep -q 'has waited 1 s for 1 of 2 ranks: 1 on n2 (never joined)' said
  # shellcheck disable=SC2046,SC2086
  run ! ip netns exec n2 setpriv --reuid=daemon --regid=daemon --clear-groups \
    $VW $(cat arguments) --data /dev/null
  expect_text "span server failed"
  touch go
  wait "$launcher"
  status=0 expect_one_model 2
}
