# The default model, with tables that grow with the ids in place of vocabularies.
features:
  categorical:
    encoding: dynamic
dynamic:
  # Most ids are seen once or twice, and their rows would cost memory and teach nothing.
  admit_after: 3
