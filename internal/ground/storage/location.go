package storage

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"tarn/internal/ground/fault"
)

// ErrInvalidLocation reports text that is not a location.
var ErrInvalidLocation = fault.Class{Name: "INVALID_LOCATION", State: "42K05"}

// Scheme names a kind of store.
type Scheme string

// The schemes, in their canonical spelling.
const (
	File  Scheme = "file"
	S3    Scheme = "s3"
	Azure Scheme = "abfss"
	GCS   Scheme = "gs"
)

var schemes = map[string]Scheme{
	"file": File,
	"s3":   S3, "s3a": S3, "s3n": S3,
	"abfss": Azure, "abfs": Azure, "az": Azure, "wasbs": Azure,
	"gs": GCS,
}

// Location is the canonical address of an object or a directory, so that equal
// places compare equal.
type Location struct {
	Scheme Scheme `json:"Scheme"`
	// Bucket is empty on disk, and container@account.dfs.core.windows.net on Azure.
	Bucket string `json:"Bucket"`
	// Key is not escaped, and has no slash at either end.
	Key string `json:"Key"`
}

var (
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):/`)
	bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	azurePattern  = regexp.MustCompile(`^[a-z0-9$-]+@[a-z0-9-]+\.[a-z0-9.-]+$`)
)

// Parse reads a location as a user types it: a path, or a URL. On disk, relative
// paths and symbolic links are resolved.
func Parse(text string) (Location, error) {
	if strings.TrimSpace(text) == "" {
		return Location{}, ErrInvalidLocation.New("the location is empty; give a path, or an s3://, abfss:// or gs:// URL")
	}
	// A space before a URL must not make it a relative path.
	trimmed := strings.TrimLeft(text, " \t\r\n")
	if !schemePattern.MatchString(trimmed) {
		path, err := filepath.Abs(text)
		return localPath(path).Resolved(), err
	}
	at, err := parseURL(trimmed)
	switch {
	case err != nil:
		return Location{}, err
	case at.IsLocal():
		if decoded, err := url.PathUnescape(at.Key); err == nil {
			at.Key = decoded
		}
		return localPath(filepath.Clean(at.Path())).Resolved(), nil
	case strings.Contains(at.Key, "?"):
		// The query may be a signature, so it is not repeated.
		return Location{}, ErrInvalidLocation.New("a location cannot have a query; remove all from the ? on, and give credentials in the environment")
	case at.Key != "" && !IsPlainKey(at.Key):
		return Location{}, ErrInvalidLocation.New("%s has an empty, . or .. segment; write the path out in full", at)
	}
	return at, nil
}

// ParseOptional is Parse for what may have been left out. No text is the zero value.
func ParseOptional(text string) (Location, error) {
	if text == "" {
		return Location{}, nil
	}
	return Parse(text)
}

// ParseExact reads an absolute path or a URL whose key is taken literally, such
// as String returns. It does not look at the disk.
func ParseExact(text string) (Location, error) {
	if strings.HasPrefix(text, "/") {
		return localPath(text), nil
	}
	if !schemePattern.MatchString(text) {
		return Location{}, ErrInvalidLocation.New("%q is neither an absolute path nor a URL", text)
	}
	return parseURL(text)
}

// IsAbsolute reports whether text is an absolute path or a URL.
func IsAbsolute(text string) bool {
	return strings.HasPrefix(text, "/") || strings.Contains(text, ":/") && schemePattern.MatchString(text)
}

func parseURL(text string) (Location, error) {
	name, rest, _ := strings.Cut(text, ":")
	scheme, ok := schemes[strings.ToLower(name)]
	if !ok {
		return Location{}, ErrInvalidLocation.New("%s: locations are not supported; use a path, or a file://, s3://, abfss:// or gs:// URL", name)
	}
	var bucket string
	if authority, ok := strings.CutPrefix(rest, "//"); ok {
		bucket, rest, _ = strings.Cut(authority, "/")
	}
	valid := bucketPattern.MatchString(bucket)
	switch scheme {
	case File:
		if bucket != "" && bucket != "localhost" {
			return Location{}, ErrInvalidLocation.New("a file URL cannot name a host; write file:///path, with three slashes")
		}
		return localPath(rest), nil
	case Azure:
		bucket = azureBucket(bucket)
		if valid = azurePattern.MatchString(bucket); !valid {
			return Location{}, ErrInvalidLocation.New("an Azure location needs a container and an account; write abfss://container@account.dfs.core.windows.net/path, or set AZURE_STORAGE_ACCOUNT_NAME")
		}
	case S3, GCS:
	}
	if !valid {
		// What stands before an @ may be a secret, so it is not repeated.
		return Location{}, ErrInvalidLocation.New("the bucket name is missing or invalid; write %s://bucket/path, and give credentials in the environment", scheme)
	}
	return Location{Scheme: scheme, Bucket: bucket, Key: strings.TrimRight(rest, "/")}, nil
}

func azureBucket(authority string) string {
	container, host, _ := strings.Cut(authority, "@")
	host = cmp.Or(host, os.Getenv("AZURE_STORAGE_ACCOUNT_NAME"), os.Getenv("AZURE_STORAGE_ACCOUNT"))
	account, domain, _ := strings.Cut(strings.ToLower(host), ".")
	if cloud, ok := strings.CutPrefix(domain, "blob."); ok {
		domain = "dfs." + cloud
	}
	return strings.ToLower(container) + "@" + account + "." + cmp.Or(domain, "dfs.core.windows.net")
}

func localPath(path string) Location { return Location{Scheme: File, Key: strings.Trim(path, "/")} }

// IsPlainKey reports whether key has no empty, "." or ".." segment, and so stays
// under any directory that it is joined to.
func IsPlainKey(key string) bool {
	for segment := range strings.SplitSeq(key, "/") {
		if segment == "" || segment == "." || segment == ".." {
			return false
		}
	}
	return true
}

// String returns a plain path on disk, and a URL otherwise.
func (l Location) String() string {
	switch {
	case l.IsZero():
		return ""
	case l.IsLocal():
		return l.Path()
	}
	return strings.TrimSuffix(string(l.Scheme)+"://"+l.Bucket+"/"+l.Key, "/")
}

// IsZero reports whether l is no location.
func (l Location) IsZero() bool { return l == Location{} }

// IsLocal reports whether l is on disk.
func (l Location) IsLocal() bool { return l.Scheme == File }

// Path returns the file path of a location on disk.
func (l Location) Path() string { return "/" + l.Key }

// Join returns the location of key under l. The key is taken literally.
func (l Location) Join(key string) Location {
	l.Key = l.Prefix() + key
	return l
}

// Prefix returns what the keys of all objects under l start with.
func (l Location) Prefix() string {
	if l.Key == "" {
		return ""
	}
	return l.Key + "/"
}

// Dir returns the directory that holds l. A bucket's root is its own directory.
func (l Location) Dir() Location {
	l.Key = l.Key[:max(strings.LastIndexByte(l.Key, '/'), 0)]
	return l
}

// Name returns the last segment of l.
func (l Location) Name() string { return l.Key[strings.LastIndexByte(l.Key, '/')+1:] }

// Rel returns the key of inner relative to l, if inner lies strictly under l.
func (l Location) Rel(inner Location) (key string, ok bool) {
	if l.Scheme != inner.Scheme || l.Bucket != inner.Bucket || l == inner {
		return "", false
	}
	return strings.CutPrefix(inner.Key, l.Prefix())
}

// Contains reports whether inner is l or lies under it.
func (l Location) Contains(inner Location) bool {
	_, under := l.Rel(inner)
	return under || l == inner
}

// Overlaps reports whether either location contains the other.
func (l Location) Overlaps(other Location) bool { return l.Contains(other) || other.Contains(l) }

// Resolved follows the symbolic links in as much of a path on disk as exists.
func (l Location) Resolved() Location {
	if !l.IsLocal() || l.Key == "" {
		return l
	}
	if path, err := filepath.EvalSymlinks(l.Path()); err == nil {
		return localPath(path)
	}
	return l.Dir().Resolved().Join(l.Name())
}

// SameStore reports whether a copy between a and b stays within one service.
func SameStore(a, b Location) bool {
	_, accountA, _ := strings.Cut(a.Bucket, "@")
	_, accountB, _ := strings.Cut(b.Bucket, "@")
	return a.Scheme == b.Scheme && accountA == accountB
}
