policy "a" {
  algorithm = "fixed_window
  limit     = 5
}
