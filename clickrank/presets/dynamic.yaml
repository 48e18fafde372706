# The default model, with tables that grow with the ids in place of vocabularies.
features:
  categorical:
    encoding: dynamic
dynamic:
  admit_after: 3
