package replay

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// A sorter orders records by a number, keeping equal ones in the order given.
// Past runBytes it writes sorted runs to a temporary file, so its memory does
// not grow with the log.
type sorter struct {
	runBytes int
	count    int // of records

	index, spare []slot
	data         []byte

	file *os.File
	out  *bufio.Writer
	ends []int64 // of the runs in file
}

type slot struct {
	order       uint64
	start, size uint32 // in data
}

const (
	slotBytes   = 16
	headerBytes = 12 // of a record in the file: order and size
)

func (s *sorter) add(order uint64, record []byte) error {
	s.index = append(s.index, slot{order, uint32(len(s.data)), uint32(len(record))})
	s.data = append(s.data, record...)
	s.count++
	if len(s.data)+len(s.index)*slotBytes < s.runBytes {
		return nil
	}
	return s.spill()
}

// sort is a radix sort: stable, and several times as fast as comparing.
func (s *sorter) sort() {
	var differing uint64
	for _, at := range s.index {
		differing |= at.order ^ s.index[0].order
	}
	s.spare = slices.Grow(s.spare[:0], len(s.index))[:len(s.index)]
	for shift := 0; differing>>shift != 0; shift += 8 {
		var starts [257]int
		for _, at := range s.index {
			starts[at.order>>shift&0xff+1]++
		}
		for digit := range 256 {
			starts[digit+1] += starts[digit]
		}
		for _, at := range s.index {
			digit := at.order >> shift & 0xff
			s.spare[starts[digit]] = at
			starts[digit]++
		}
		s.index, s.spare = s.spare, s.index
	}
}

// drain visits the records in memory, in order, and forgets them.
func (s *sorter) drain(visit func(order uint64, record []byte) error) error {
	s.sort()
	for _, at := range s.index {
		if err := visit(at.order, s.data[at.start:][:at.size]); err != nil {
			return err
		}
	}
	s.index, s.data = s.index[:0], s.data[:0]
	return nil
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "slowmode-replay-"); err != nil {
			return spillError(err)
		}
		// Where an open file can be removed, not even a crash leaves it behind.
		_ = os.Remove(s.file.Name())
		s.out = bufio.NewWriterSize(s.file, 256<<10)
	}
	var header [headerBytes]byte
	err = s.drain(func(order uint64, record []byte) error {
		binary.LittleEndian.PutUint64(header[:], order)
		binary.LittleEndian.PutUint32(header[8:], uint32(len(record)))
		_, _ = s.out.Write(header[:]) // the next write repeats any error
		_, err := s.out.Write(record)
		return err
	})
	if err = cmp.Or(err, s.out.Flush()); err != nil {
		return spillError(err)
	}
	end, err := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	return err
}

func spillError(err error) error {
	return fmt.Errorf("a log this large is sorted in a temporary file; set TMPDIR to a folder with room: %w", err)
}

// each visits every record in order, once. A record is valid during its visit.
func (s *sorter) each(visit func(order uint64, record []byte) error) error {
	defer s.close()
	if s.file == nil {
		return s.drain(visit)
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.index, s.spare, s.data = nil, nil, nil
	var runs runHeap
	start := int64(0)
	for number, end := range s.ends {
		if end > start {
			r := &run{number: number, in: bufio.NewReaderSize(io.NewSectionReader(s.file, start, end-start), 64<<10)}
			if err := r.next(); err != nil {
				return err
			}
			heap.Push(&runs, r)
		}
		start = end
	}
	for len(runs) > 0 {
		first := runs[0]
		if err := visit(first.order, first.record); err != nil {
			return err
		}
		switch err := first.next(); {
		case err == nil:
			heap.Fix(&runs, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&runs)
		default:
			return err
		}
	}
	return nil
}

// close frees the memory and the file. It may be called again.
func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	*s = sorter{}
}

// A run is one sorted part of the file, and its present record.
type run struct {
	number int
	in     *bufio.Reader
	header [headerBytes]byte
	order  uint64
	record []byte
}

func (r *run) next() error {
	if _, err := io.ReadFull(r.in, r.header[:]); err != nil {
		return err
	}
	r.order = binary.LittleEndian.Uint64(r.header[:])
	size := int(binary.LittleEndian.Uint32(r.header[8:]))
	r.record = slices.Grow(r.record[:0], size)[:size]
	_, err := io.ReadFull(r.in, r.record)
	return err
}

type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h runHeap) Less(i, j int) bool {
	return h[i].order < h[j].order || h[i].order == h[j].order && h[i].number < h[j].number
}

func (h *runHeap) Push(r any) { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
