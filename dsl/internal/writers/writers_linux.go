package writers

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Tracker has two ways to know of a writer. A lease is exact, but only a file's
// owner may ask for one. For the files of others, inotify tells of a write that
// no close has followed, from the time of Follow. It is not safe for concurrent use.
type Tracker struct {
	inotify int            // -1 if the system has none to spare
	folders map[string]int // the watch on each
	open    map[entry]bool
}

// entry is a name in a watched folder.
type entry struct {
	watch int
	name  string
}

// NewTracker returns a Tracker, which must be closed.
func NewTracker() *Tracker {
	inotify, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &Tracker{inotify: inotify, open: make(map[entry]bool)}
}

// Follow watches the folders of these files, and no others.
func (t *Tracker) Follow(files []string) {
	t.drain()
	if len(files) == 0 {
		return // they may be about to be written anew
	}
	const events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_EXCL_UNLINK
	folders, kept := make(map[string]int), make(map[int]bool)
	for _, file := range files {
		folder, _ := locate(file)
		if watch, err := unix.InotifyAddWatch(t.inotify, folder, events); err == nil {
			folders[folder], kept[watch] = watch, true
		}
	}
	for _, watch := range t.folders {
		if !kept[watch] {
			_, _ = unix.InotifyRmWatch(t.inotify, uint32(watch)) // it is gone already if its folder is
		}
	}
	maps.DeleteFunc(t.open, func(e entry, _ bool) bool { return !kept[e.watch] })
	t.folders = folders
}

// Writing reports whether a process is known to have the file open for writing.
func (t *Tracker) Writing(file string) bool {
	if writing, known := leased(file); known {
		return writing
	}
	return t.noticed(file)
}

func (t *Tracker) noticed(file string) bool {
	t.drain()
	folder, name := locate(file)
	return t.open[entry{t.folders[folder], name}]
}

// Close releases the watches.
func (t *Tracker) Close() { _ = unix.Close(t.inotify) }

// leased asks for a read lease, which is refused while the file is open for writing, and gives it back at once.
func leased(file string) (writing, known bool) {
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd)
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return false, false
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false, false // these refuse whenever the server has not delegated the file
	}
	// A writer that arrives during the lease raises a signal. Go programs get this one all the time.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGURG))
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err != nil {
		writing = errors.Is(err, unix.EAGAIN)
		return writing, writing
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // a child forked just now would outlast the close
	return false, true
}

func (t *Tracker) drain() {
	var buffer [4096]byte
	for {
		n, err := unix.Read(t.inotify, buffer[:])
		if err != nil || n == 0 {
			return
		}
		for events := buffer[:n]; len(events) > 0; {
			var event unix.InotifyEvent
			_, _ = binary.Decode(events, binary.NativeEndian, &event) // the kernel hands over whole events
			end := unix.SizeofInotifyEvent + int(event.Len)
			file := entry{int(event.Wd), string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))}
			events = events[end:]
			switch {
			case event.Mask&unix.IN_Q_OVERFLOW != 0:
				clear(t.open) // a close may have been lost
			case event.Mask&unix.IN_MODIFY != 0:
				t.open[file] = true
			default:
				delete(t.open, file)
			}
		}
	}
}

// locate follows links, as events are reported where the file really is.
func locate(file string) (folder, name string) {
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	return filepath.Dir(file), filepath.Base(file)
}
