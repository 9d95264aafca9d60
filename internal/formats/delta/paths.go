package delta

import (
	"net/url"
	"strings"

	"tarn/internal/ground/storage"
)

// Resolve returns the location of a file that the log of the table at root
// names. Such a path is a URI: it is decoded once, and a + stays a +.
func Resolve(root storage.Location, path string) (storage.Location, error) {
	decoded := decodePath(path)
	at := root.Join(decoded)
	if storage.IsAbsolute(path) {
		var err error
		if at, err = storage.ParseExact(decoded); err != nil {
			return storage.Location{}, err
		}
		if path[0] == '/' {
			at.Scheme, at.Bucket = root.Scheme, root.Bucket
		}
	}
	if decoded == "" || !storage.IsPlainKey(at.Key) {
		return storage.Location{}, ErrInvalidPath.New("the log of %s names the file %q, whose path has an empty, . or .. segment; rewrite that file with the engine that added it", root, path)
	}
	return at, nil
}

// FilesAt returns the data file that an action names and, if its deletion vector is in a
// file, that one too. An absolute path may reach the table's own files through a link.
func (l *Log) FilesAt(path string, vector *DeletionVector) ([]storage.Location, error) {
	data, err := Resolve(l.root, path)
	if err != nil {
		return nil, err
	}
	vectorFile, err := vector.File(l.root)
	if err != nil {
		return nil, err
	}
	files := []storage.Location{data}
	if !vectorFile.IsZero() {
		files = append(files, vectorFile)
	}
	for i, file := range files {
		if !l.root.Contains(file) && l.root.Contains(file.Resolved()) {
			files[i] = file.Resolved()
		}
	}
	return files, nil
}

// IsAbsolute reports whether a names its data or its deletion vector by an absolute path.
func (a *Add) IsAbsolute() bool {
	return a != nil && (storage.IsAbsolute(a.Path) || a.DeletionVector != nil && a.DeletionVector.StorageType == AbsoluteVector)
}

// decodePath leaves alone a path that its writer did not escape.
func decodePath(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	if decoded, err := url.PathUnescape(path); err == nil {
		return decoded
	}
	return path
}

var pathEscapes = strings.NewReplacer(":", "%3A", "+", "%2B")

// EncodePath returns the path that names a relative key in a log.
func EncodePath(key string) string {
	return pathEscapes.Replace((&url.URL{Path: key}).EscapedPath())
}

// FileID identifies a logical file: a data file with its deletion vector.
type FileID struct{ path, vector string }

// Path returns the data file's decoded path, which is relative if the file is in the table's root.
func (id FileID) Path() string { return id.path }

// Clone returns id in memory of its own. A decoded string keeps its whole line alive.
func (id FileID) Clone() FileID { return FileID{strings.Clone(id.path), id.vector} }

// FileID returns the identity of a logical file, however its path is spelled.
func (l *Log) FileID(path string, vector *DeletionVector) FileID {
	id := FileID{path: decodePath(path), vector: vector.uniqueID()}
	if storage.IsAbsolute(path) {
		if at, err := Resolve(l.root, path); err == nil {
			id.path = at.String()
			if key, inside := l.root.Rel(at); inside {
				id.path = key
			}
		}
	}
	return id
}

// Lent returns a file of the log's table as another table names it, by absolute paths.
func (l *Log) Lent(add Add) (Add, error) {
	files, err := l.FilesAt(add.Path, add.DeletionVector)
	if err != nil {
		return add, err
	}
	add.Path = absolutePath(files[0])
	if len(files) > 1 {
		vector := *add.DeletionVector
		vector.StorageType, vector.PathOrInlineDV = AbsoluteVector, absolutePath(files[1])
		add.DeletionVector = &vector
	}
	// Its rows are new to the table that gets them.
	add.DataChange, add.DefaultRowCommitVersion = true, nil
	return add, nil
}

func absolutePath(at storage.Location) string {
	return strings.TrimSuffix(at.String(), at.Key) + EncodePath(at.Key)
}
