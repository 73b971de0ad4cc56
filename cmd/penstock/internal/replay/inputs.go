package replay

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

const standardInput = "standard input"

// inputs are the open logs, and how far they have been read.
type inputs struct {
	logs  []accesslog.Log
	files []*os.File
	infos []os.FileInfo
	// size is -1 if a log is a pipe.
	size int64
	read atomic.Int64
}

func openInputs(names []string, stdin io.Reader) (*inputs, error) {
	if len(names) == 0 {
		if f, ok := stdin.(*os.File); ok && isDevice(f) {
			return nil, terminal.Usagef("missing LOG")
		}
		names = []string{"-"}
	}
	in := new(inputs)
	for _, name := range names {
		if err := in.open(name, stdin); err != nil {
			in.close()
			return nil, err
		}
	}
	return in, nil
}

func isDevice(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func (in *inputs) open(name string, stdin io.Reader) error {
	if name == "-" {
		if slices.Contains(in.names(), standardInput) {
			return terminal.Usagef(`"-" is given twice`)
		}
		in.add(standardInput, stdin, -1)
		return nil
	}
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	in.files = append(in.files, f)
	info, err := f.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a folder: name the logs in it", name)
	case slices.ContainsFunc(in.infos, func(other os.FileInfo) bool { return os.SameFile(info, other) }):
		return terminal.Usagef("%s is given twice, which would count its requests twice", name)
	case info.Mode().IsRegular():
		in.add(name, f, info.Size())
	default:
		in.add(name, f, -1)
	}
	in.infos = append(in.infos, info)
	return nil
}

func (in *inputs) add(name string, r io.Reader, size int64) {
	in.logs = append(in.logs, accesslog.Log{Name: name, Reader: countingReader{r, &in.read}})
	if size < 0 || in.size < 0 {
		in.size = -1
	} else {
		in.size += size
	}
}

func (in *inputs) names() (names []string) {
	for _, log := range in.logs {
		names = append(names, log.Name)
	}
	return names
}

func (in *inputs) close() {
	for _, f := range in.files {
		f.Close()
	}
}

type countingReader struct {
	io.Reader
	count *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count.Add(int64(n))
	return n, err
}

// showProgress draws a bar on a terminal, if the run lasts long enough to need one.
func showProgress(w io.Writer, in *inputs) (stop func()) {
	if !terminal.IsTerminal(w) || in.size == 0 {
		return func() {}
	}
	bar := progressbar.NewOptions64(in.size, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription("Replaying"),
		progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(30), progressbar.OptionSetSpinnerChangeInterval(0))
	done := make(chan struct{})
	go func() {
		for wait := time.Second; ; wait = time.Second / 5 {
			select {
			case <-time.After(wait):
				_ = bar.Set64(in.read.Load()) // fails only once a growing log has passed its first size
			case done <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		<-done
		_ = bar.Clear()
	}
}
