//go:build unix

package mirroring

import (
	"syscall"
	"time"
)

// processorTime is what this process has used so far, in its own code and in the kernel.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
