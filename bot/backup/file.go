package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"
	"time"
)

// fileVersion is raised for any change that an older program would misread.
const fileVersion = 1

// header is the first line of a file. Then comes a line for each record, and a last one for the sum.
type header struct {
	Version int       `json:"countersign_backup"`
	Taken   time.Time `json:"taken"`
}

type line struct {
	Record
	// SHA256 covers every line before its own.
	SHA256 string `json:"sha256,omitempty"`
}

var errCutShort = errors.New("the backup is cut short")

type fileWriter struct {
	buffer *bufio.Writer
	sum    hash.Hash
	lines  *json.Encoder
}

func startFile(w io.Writer) (*fileWriter, error) {
	file := &fileWriter{buffer: bufio.NewWriter(w), sum: sha256.New()}
	file.lines = json.NewEncoder(io.MultiWriter(file.buffer, file.sum))
	return file, file.lines.Encode(header{fileVersion, time.Now().UTC().Truncate(time.Second)})
}

func (f *fileWriter) add(record Record) error { return f.lines.Encode(record) }

func (f *fileWriter) finish() error {
	if err := f.lines.Encode(line{SHA256: hex.EncodeToString(f.sum.Sum(nil))}); err != nil {
		return err
	}
	return f.buffer.Flush()
}

// readFile passes on a file's records from its start. Only its result says that they were sound.
func readFile(r io.ReadSeeker, handle func(Record) error) error {
	if _, err := r.Seek(0, io.SeekStart); err != nil {
		return fmt.Errorf("a backup is read twice, so it must be a file: %w", err)
	}
	lines, sum := bufio.NewReader(r), sha256.New()
	if err := readHeader(lines, sum); err != nil {
		return err
	}
	for number := 2; ; number++ {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return errCutShort
		}
		if err != nil {
			return err
		}
		var next line
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&next); err != nil {
			return fmt.Errorf("the backup is damaged at line %d: %w", number, err)
		}
		if next.SHA256 != "" {
			return checkEnd(lines, next.SHA256 == hex.EncodeToString(sum.Sum(nil)))
		}
		sum.Write(text)
		if err := handle(next.Record); err != nil {
			return err
		}
	}
}

func readHeader(lines *bufio.Reader, sum hash.Hash) error {
	// ReadSlice gives up after one buffer, so a big file of another kind is refused at once.
	text, err := lines.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	var first header
	if json.Unmarshal(text, &first) != nil || first.Version < 1 {
		return errors.New("the file is not a Countersign backup")
	}
	if first.Version > fileVersion {
		return fmt.Errorf("the backup has version %d and this program knows only %d: upgrade countersign", first.Version, fileVersion)
	}
	sum.Write(text)
	return nil
}

func checkEnd(rest *bufio.Reader, sumMatches bool) error {
	if !sumMatches {
		return errors.New("the backup is damaged: its checksum does not match")
	}
	if _, err := rest.ReadByte(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the backup is damaged: it goes on after its last line"), err)
	}
	return nil
}

var errStopped = errors.New("the reader stopped")

// asSequence turns a function that passes records on into one that yields them, and then its error.
func asSequence(read func(handle func(Record) error) error) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		err := read(func(record Record) error {
			if !yield(record, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Record{}, err)
		}
	}
}
