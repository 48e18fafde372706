"""What a log looks like: measured by `inspect`, turned into a config by `init`, imitated by `synth`."""
