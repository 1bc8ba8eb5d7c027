package provenance

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/google/uuid"
	"github.com/klauspost/compress/s2"

	"millrace/pkg/store/bloom"
	"millrace/pkg/store/commit"
	"millrace/pkg/store/frame"
	"millrace/pkg/store/vfs"
)

const (
	bitsPerKey  = 16
	segmentKeys = 1 << 19 // A filter of 1 MiB, which stays in the cache.
	syncEvery   = 4 << 20 // Or the journal would wait for the disk behind the sync of a whole segment.
)

// builder fills a segment. One goroutine at a time changes it, and holds the repository's mu while it changes
// what queries read: blocks, filter, records and span.
type builder struct {
	fs      vfs.FS
	name    string
	options Options
	born    time.Time
	file    vfs.File
	size    int64
	synced  int64

	blocks []blockRef
	filter bloom.Filter
	added  int

	records []byte // The block being filled,
	span    span
	keys    keyList // and its keys.
	scratch []byte
}

// keyList drops most repeats, which are many: each step of a FlowFile names the same UUID and values again.
type keyList struct {
	all  []uint64
	seen [1 << 13]uint32 // Where in all a key with these low bits was put last.
}

func (l *keyList) add(key uint64) {
	at := &l.seen[key%uint64(len(l.seen))]
	if int(*at) >= len(l.all) || l.all[*at] != key {
		*at, l.all = uint32(len(l.all)), append(l.all, key)
	}
}

func newBuilder(fs vfs.FS, index uint64, options Options) *builder {
	name := path.Join(Dir, fmt.Sprintf("%020d", index))
	return &builder{fs: fs, name: name, options: options, born: time.Now(), span: emptySpan()}
}

func (b *builder) add(payload []byte) error {
	var events uint64
	var parents []uuid.UUID
	r, err := commit.Skim(payload, func(m *commit.Move) {
		b.keys.add(subjectKey(m.After.UUID))
		if len(m.Parents) > 0 && (len(parents) == 0 || &parents[0] != &m.Parents[0]) {
			parents = m.Parents
			for _, id := range parents {
				b.keys.add(parentKey(id))
			}
		}
		events += uint64(len(m.Events))
	}, func(value []byte) { b.keys.add(xxhash.Sum64(value)) })
	if err != nil || events == 0 {
		return err
	}
	b.keys.add(textKey(r.Actor.ID))
	b.records = append(binary.AppendUvarint(b.records, uint64(len(payload))), payload...)
	b.span.cover(span{r.FirstEvent, r.FirstEvent + events, r.Time, r.Time})
	return nil
}

func (b *builder) blockFull() bool { return len(b.records) >= b.options.BlockSize }

func (b *builder) full() bool {
	return len(b.blocks) >= b.options.SegmentBlocks || b.added >= segmentKeys
}

// write appends a frame, and returns where its body is.
func (b *builder) write(body []byte) (_ filterRef, err error) {
	buf := b.scratch[:0]
	if b.file == nil {
		if b.file, err = b.fs.Create(b.name + vfs.Partial); err != nil {
			return filterRef{}, err
		}
		buf = append(buf, format.Header()...)
	}
	b.scratch = frame.Append(buf, body)
	_, err = b.file.WriteAt(b.scratch, b.size)
	if b.size += int64(len(b.scratch)); err == nil && b.size-b.synced >= syncEvery {
		b.synced, err = b.size, b.file.Sync()
	}
	return filterRef{b.size - int64(len(body)), int64(len(body))}, err
}

var compressed = sync.Pool{New: func() any { return new([]byte) }}

func (b *builder) endBlock(queries sync.Locker) error {
	if len(b.records) == 0 {
		return nil
	}
	filter := bloom.New(len(b.keys.all), bitsPerKey)
	filter = filter.Shrink(filter.Add(b.keys.all...), bitsPerKey)
	buf := compressed.Get().(*[]byte)
	defer compressed.Put(buf)
	*buf = s2.EncodeSnappy((*buf)[:cap(*buf)], b.records)
	body, err := b.write(*buf)
	if err != nil {
		return err
	}
	ref := blockRef{Span: b.span, Offset: body.Offset - frame.Overhead}
	if ref.Filter, err = b.write(filter); err != nil {
		return err
	}
	queries.Lock()
	defer queries.Unlock()
	if b.filter == nil {
		b.filter = bloom.New(min(segmentKeys, len(b.keys.all)*b.options.SegmentBlocks)-1, bitsPerKey)
	}
	b.added += b.filter.Add(b.keys.all...)
	b.blocks, b.records, b.span = append(b.blocks, ref), b.records[:0], emptySpan()
	b.keys.all = b.keys.all[:0]
	return nil
}

// finish makes the segment durable. It returns nil if there was no event to keep.
func (b *builder) finish(queries sync.Locker, lastIndex uint64) (*segment, error) {
	if err := b.endBlock(queries); err != nil || b.file == nil {
		return nil, err
	}
	s := &segment{name: b.name, trailer: trailer{Span: emptySpan(), LastIndex: lastIndex}}
	for _, block := range b.blocks {
		s.Span.cover(block.Span)
	}
	var err error
	if s.Filter, err = b.write(append(bloom.Filter(nil), b.filter...).Shrink(b.added, bitsPerKey)); err != nil {
		return nil, err
	}
	s.BlocksOffset = b.size
	for _, part := range []any{b.blocks, s.trailer} {
		body, err := binary.Append(nil, binary.LittleEndian, part)
		if err != nil {
			return nil, err
		}
		if _, err := b.write(body); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(b.file.Sync(), b.file.Close()); err != nil {
		return nil, err
	}
	if err := b.fs.Rename(b.name+vfs.Partial, b.name); err != nil {
		return nil, err
	}
	s.size = b.size
	return s, b.fs.SyncDir(Dir)
}

func (b *builder) discard() {
	if b.file != nil {
		_ = b.file.Close()
		_ = b.fs.Remove(b.name + vfs.Partial) // Or the next start does.
	}
}
