package metastore

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"sync"
	"time"

	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
)

// handouts records when locations were last given to outside clients. That happens
// on every look-up of a table, so it is kept out of the database, in a file of
// fixed size that is never synced. Locations that share a slot only make each other
// look more recent. Machines have no file in common, so a cluster's slots are rows.
type handouts struct {
	once sync.Once
	file *os.File
	err  error
	// notedUntil has the time that this process last wrote to each row.
	notedUntil sync.Map
}

// handoutLead is how far ahead a row is dated, so that it need not be written each time.
const handoutLead = 500 * time.Millisecond

func slotOf(at storage.Location) int64 {
	return int64(crc32.ChecksumIEEE([]byte(at.Key)) % handoutSlots)
}

const handoutSlots = 1 << 20

func (h *handouts) slot(home, at storage.Location) (*os.File, int64, error) {
	h.once.Do(func() { h.file, h.err = os.OpenFile(home.Join("handouts").Path(), os.O_RDWR|os.O_CREATE, 0o666) })
	return h.file, slotOf(at) * 8, h.err
}

func (h *handouts) close() error {
	if h.file == nil {
		return nil
	}
	return h.file.Close()
}

// NoteHandout records that an outside client has just been given a location.
func (s *Store) NoteHandout(at storage.Location) error {
	if s.Shared() {
		return s.noteHandoutRow(slotOf(at))
	}
	file, offset, err := s.handouts.slot(s.home, at)
	if err == nil {
		_, err = file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(s.now().UnixMilli())), offset)
	}
	return err
}

func (s *Store) noteHandoutRow(slot int64) error {
	now := MillisOf(s.now())
	if until, noted := s.handouts.notedUntil.Load(slot); noted && now <= until.(Millis) {
		return nil
	}
	until := now.Add(handoutLead)
	_, err := s.changesRow(context.Background(), `INSERT INTO handouts VALUES (?, ?)
		ON CONFLICT (slot) DO UPDATE SET handed_at = excluded.handed_at WHERE handouts.handed_at < excluded.handed_at`, slot, until)
	if err == nil {
		s.handouts.notedUntil.Store(slot, until)
	}
	return err
}

// LastHandout returns a time no earlier than the last NoteHandout of a location.
func (s *Store) LastHandout(at storage.Location) (last Millis, err error) {
	if s.Shared() {
		err = s.db.Get(&last, `SELECT COALESCE(MAX(handed_at), 0) FROM handouts WHERE slot = $1`, slotOf(at))
		return last, err
	}
	var slot [8]byte
	file, offset, err := s.handouts.slot(s.home, at)
	if err == nil {
		_, err = file.ReadAt(slot[:], offset)
	}
	err = fault.Ignore(err, io.EOF)
	return Millis(binary.BigEndian.Uint64(slot[:])), err
}
