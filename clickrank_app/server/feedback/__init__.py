"""From `:feedback` and answered requests, through a shared journal, to the live counts that requests see."""
