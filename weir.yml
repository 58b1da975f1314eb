version: 1

# A model that fails a check, or that could not be checked, does not run on any target.
enforce: everywhere
unverified: stop

layers: [staging, intermediate, marts]

lineage:
  min_coverage: 1

rules:
  contract/missing: fail
  pii/suspected: fail
  stream: fail
