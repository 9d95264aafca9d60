// Package files serves Databricks' Files API, and the links through which drivers move files.
package files

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"tarn/internal/features/volumes"
	"tarn/internal/ground/metastore"
	"tarn/internal/ground/slice"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/sql"
)

// Limits on one upload or download.
const (
	maxFileSize  = 5 << 30
	transferTime = time.Hour
	maxTransfers = 256
)

// Routes lists the API's routes. A GET of a file answers HEAD too.
func Routes() []rest.Route {
	const file, directory = " /api/2.0/fs/files/{path...}", " /api/2.0/fs/directories/{path...}"
	return []rest.Route{
		{Pattern: "GET" + file, Handle: at(download)},
		{Pattern: "PUT" + file, Handle: at(func(c rest.Call, p volumes.Path) (any, error) {
			return upload(c, p, !strings.EqualFold(c.URL.Query().Get("overwrite"), "false"))
		})},
		{Pattern: "DELETE" + file, Handle: at(remove)},
		{Pattern: "GET" + directory, Handle: at(list)},
		{Pattern: "PUT" + directory, Handle: at(func(c rest.Call, p volumes.Path) (any, error) {
			return nil, c.Caller.Volumes.MakeDirectory(c.Context(), p)
		})},
		{Pattern: "DELETE" + directory, Handle: at(func(c rest.Call, p volumes.Path) (any, error) {
			return nil, c.Caller.Volumes.DeleteDirectory(c.Context(), p)
		})},
	}
}

// Link returns the URL at which a driver makes a transfer.
func Link(c rest.Call, links *rest.Links, t sql.Transfer) string {
	return links.Issue(c, t.Method, func(c rest.Call) (any, error) {
		switch t.Method {
		case http.MethodPut:
			return upload(c, t.Path, t.Overwrite)
		case http.MethodDelete:
			return remove(c, t.Path)
		}
		return download(c, t.Path)
	})
}

func at(handle func(rest.Call, volumes.Path) (any, error)) rest.Handler {
	return func(c rest.Call) (any, error) {
		p, err := volumes.ParsePath("/" + c.PathValue("path"))
		if err != nil {
			return nil, err
		}
		return handle(c, p)
	}
}

// transfers keeps those that stall from taking all the requests that the process serves at once.
var transfers = semaphore.NewWeighted(maxTransfers)

// startTransfer holds a place among them until the request ends.
func startTransfer(c rest.Call) error {
	if !transfers.TryAcquire(1) {
		return rest.ErrOverloaded.New("%d files are being moved, which is the server's limit; try again shortly", maxTransfers)
	}
	context.AfterFunc(c.Context(), func() { transfers.Release(1) })
	c.AllowTime(transferTime)
	return nil
}

func upload(c rest.Call, p volumes.Path, overwrite bool) (any, error) {
	tooLarge := rest.ErrTooLarge.New("a file may have %d GiB; split it, or write it with a vended credential", maxFileSize>>30)
	if c.ContentLength > maxFileSize {
		return nil, tooLarge
	}
	if err := startTransfer(c); err != nil {
		return nil, err
	}
	err := c.Caller.Volumes.Put(c.Context(), p, http.MaxBytesReader(nil, c.Body, maxFileSize), c.ContentLength, overwrite)
	if _, cutOff := errors.AsType[*http.MaxBytesError](err); cutOff {
		return nil, tooLarge
	}
	return nil, err
}

func remove(c rest.Call, p volumes.Path) (any, error) {
	return nil, c.Caller.Volumes.Delete(c.Context(), p)
}

func download(c rest.Call, p volumes.Path) (any, error) {
	file, err := c.Caller.Volumes.Open(c.Context(), p)
	if err != nil {
		return nil, err
	}
	if err := startTransfer(c); err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content := &stream{ctx: r.Context(), file: file}
		defer content.close()
		// A browser must never take a user's file for a page of this server.
		rest.SetHeaders(w, "application/octet-stream", file.Size)
		http.ServeContent(w, r, "", file.Modified, content)
	}), nil
}

type entry struct {
	Path        string           `json:"path"`
	Name        string           `json:"name"`
	IsDirectory bool             `json:"is_directory"`
	Size        *int64           `json:"file_size,omitzero"`
	Modified    metastore.Millis `json:"last_modified,omitzero"`
}

// list gives a whole directory as one page.
func list(c rest.Call, p volumes.Path) (any, error) {
	found, err := c.Caller.Volumes.List(c.Context(), p)
	return struct {
		Contents []entry `json:"contents"`
	}{slice.Map(found, func(e volumes.Entry) entry {
		at := p.String() + "/" + e.Name
		if e.IsDirectory {
			return entry{Path: at + "/", Name: e.Name, IsDirectory: true}
		}
		return entry{Path: at, Name: e.Name, Size: &e.Size, Modified: metastore.MillisOf(e.Modified)}
	})}, err
}
