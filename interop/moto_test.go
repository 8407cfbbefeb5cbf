package interop_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

// startMoto runs moto, a mock of AWS, until the test ends.
func startMoto(t *testing.T) (addr string) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("MOTO_SERVER"), "../.cache/moto/bin/moto_server"))
	if err != nil {
		t.Fatalf("moto is not installed: run make interop, or set MOTO_SERVER to the path of moto_server: %v", err)
	}
	dir := t.TempDir()
	output, err := os.Create(filepath.Join(dir, "output")) //nolint:gosec // the directory is the test's own
	noError(t, err)
	defer func() { noError(t, output.Close()) }()

	cmd := exec.CommandContext(t.Context(), program, "-H", "127.0.0.1", "-p", "0") //nolint:gosec // whoever runs the test chooses the program
	cmd.Stdout, cmd.Stderr = output, output
	// Nothing else is passed on, so that moto sees no real credential and no proxy.
	cmd.Env = []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
	noError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is killed when the test ends, which counts as a failure
		close(exited)
	}()
	t.Cleanup(func() { <-exited })

	announcement, timeout := regexp.MustCompile(`Running on http://(127\.0\.0\.1:\d+)\s`), time.After(2*time.Minute)
	for {
		printed, err := os.ReadFile(output.Name())
		noError(t, err)
		if match := announcement.FindSubmatch(printed); match != nil {
			return string(match[1])
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-exited:
			printed, _ = os.ReadFile(output.Name()) // it may have said more before it ended
			t.Fatalf("%s ended before it gave its address:\n%s", program, printed)
		case <-timeout:
			t.Fatalf("%s has not given its address:\n%s", program, printed)
		}
	}
}
