package gcs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
	"time"

	"google.golang.org/api/googleapi"
	api "google.golang.org/api/storage/v1"

	"tarn/internal/ground/storage"
	"tarn/internal/ground/storage/cloud"
)

// Without a type, the client would sniff one.
const contentType = "application/octet-stream"

func newCRC32C() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func entry(bucket string, object *api.Object) (cloud.Entry, error) {
	modified, err := time.Parse(time.RFC3339, object.Updated)
	if err != nil {
		return cloud.Entry{}, &cloud.Failure{Detail: "it gave no valid time for " + object.Name}
	}
	at := storage.Location{Scheme: storage.GCS, Bucket: bucket, Key: object.Name}
	return cloud.Entry{Object: storage.Object{Location: at, Size: int64(object.Size), Modified: modified}}, nil
}

func (s *service) Head(ctx context.Context, at storage.Location) (cloud.Entry, error) {
	object, err := call(ctx, s.objects.Get(at.Bucket, at.Key).Fields("name,size,updated").Context(ctx).Do)
	if err != nil {
		return cloud.Entry{}, err
	}
	return entry(at.Bucket, object)
}

func (s *service) Get(ctx context.Context, at storage.Location, span cloud.Range) (cloud.Download, error) {
	request := s.objects.Get(at.Bucket, at.Key).Context(ctx)
	if !span.IsWhole() {
		request.Header().Set("Range", span.Header())
	}
	reply, err := call(ctx, request.Download)
	if err != nil {
		return cloud.Download{}, err
	}
	if reply.Header.Get("X-Goog-Stored-Content-Encoding") == "gzip" {
		reply.Body.Close()
		return cloud.Download{}, &cloud.Failure{Detail: "it serves no exact bytes of an object with Content-Encoding gzip"}
	}
	download := cloud.Download{Body: reply.Body, ETag: reply.Header.Get("X-Goog-Generation")}
	if sum := storedCRC32C(reply.Header); sum != nil && span.IsWhole() {
		download.Hash, download.Sum = newCRC32C(), sum
	}
	return download, nil
}

func storedCRC32C(header http.Header) []byte {
	_, rest, _ := strings.Cut(strings.Join(header.Values("X-Goog-Hash"), ","), "crc32c=")
	encoded, _, _ := strings.Cut(rest, ",")
	if sum, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(sum) == crc32.Size {
		return sum
	}
	return nil
}

func (s *service) List(ctx context.Context, dir storage.Location, opts storage.ListOptions, token string) (cloud.Page, error) {
	request := s.objects.List(dir.Bucket).Prefix(dir.Prefix()).MaxResults(int64(s.sizes.PageOr(1000))).
		Fields("nextPageToken,prefixes,items(name,size,updated)").Context(ctx)
	if opts.Shallow {
		request.Delimiter("/")
	}
	if opts.After != "" {
		request.StartOffset(dir.Prefix() + opts.After)
	}
	if token != "" {
		request.PageToken(token)
	}
	out, err := call(ctx, request.Do)
	if err != nil {
		return cloud.Page{}, err
	}
	page := cloud.Page{Entries: make([]cloud.Entry, len(out.Items)), Next: out.NextPageToken}
	for i, object := range out.Items {
		if page.Entries[i], err = entry(dir.Bucket, object); err != nil {
			return page, err
		}
	}
	for _, prefix := range out.Prefixes {
		page.Entries = append(page.Entries, cloud.Directory(dir, prefix))
	}
	return page, nil
}

func (s *service) Put(ctx context.Context, at storage.Location, content []byte, ifAbsent bool) error {
	sum := newCRC32C()
	sum.Write(content)
	object := api.Object{Name: at.Key, Crc32c: base64.StdEncoding.EncodeToString(sum.Sum(nil))}
	_, err := cloud.Retry(ctx, func() (*api.Object, error) {
		request := s.objects.Insert(at.Bucket, &object).Context(ctx).
			Media(bytes.NewReader(content), googleapi.ContentType(contentType), googleapi.ChunkSize(0))
		if ifAbsent {
			request.IfGenerationMatch(0)
		}
		return request.Do()
	}, explain)
	return err
}

// PutParts makes a resumable upload, in which the client retries each part itself.
// One that is not finished leaves no object.
func (s *service) PutParts(ctx context.Context, at storage.Location, parts *cloud.Parts) error {
	rest := &watchedReader{Reader: parts.Rest}
	var late error
	_, err := cloud.Retry(ctx, func() (*api.Object, error) {
		object, err := s.objects.Insert(at.Bucket, &api.Object{Name: at.Key}).Context(ctx).Media(
			io.MultiReader(bytes.NewReader(parts.First), rest),
			googleapi.ContentType(contentType), googleapi.ChunkSize(len(parts.First)), googleapi.EnableAutoChecksum(),
		).Do()
		if err != nil && rest.started {
			// Only the first part can be sent again.
			late = cmp.Or(rest.failure, ctx.Err(), error(explain(err)))
			return nil, nil
		}
		return object, err
	}, explain)
	return cmp.Or(err, late)
}

type watchedReader struct {
	io.Reader
	started bool
	failure error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.started = true
	if !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

func (s *service) Copy(ctx context.Context, from storage.Object, to storage.Location) error {
	// Without a body, the copy keeps the source's metadata.
	request := s.objects.Rewrite(from.Location.Bucket, from.Location.Key, to.Bucket, to.Key, nil).Context(ctx)
	for {
		out, err := call(ctx, request.Do)
		if err != nil || out.Done {
			return err
		}
		request.RewriteToken(out.RewriteToken)
	}
}

func (s *service) Delete(ctx context.Context, objects []storage.Location) error {
	request := s.objects.Delete(objects[0].Bucket, objects[0].Key).Context(ctx)
	_, err := cloud.Retry(ctx, func() (struct{}, error) { return struct{}{}, request.Do() }, explain)
	return err
}
