# ---- The Python package, which pip builds: see pyproject.toml. ----

EXTRA_DIST += \
  pyproject.toml \
  src/python/build_library.py \
  src/python/muster/__init__.py \
  src/python/muster/_channels.py \
  src/python/muster/_errors.py \
  src/python/muster/_group.py \
  src/python/muster/_library.py \
  src/python/muster/_memory.py \
  src/python/muster/_rendezvous.py \
  src/python/muster/_store_link.py \
  src/python/muster/_streams.py \
  src/python/muster/lightning.py \
  src/python/muster/py.typed \
  src/python/muster/torch.py
