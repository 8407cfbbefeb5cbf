package gen

import "log/slog"

// LogValue keeps the secret from [log/slog].
func (RotatedSecret) LogValue() slog.Value { return slog.StringValue("[redacted]") }
