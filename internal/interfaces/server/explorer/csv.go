package explorer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"

	"tarn/internal/engine/result"
	"tarn/internal/ground/fault"
	"tarn/internal/ground/storage"
	"tarn/internal/interfaces/server/rest"
	"tarn/internal/sql"
)

// downloadCSV runs a script again. The file is whole before its first byte is sent, so
// that a failure cannot pass for a short result.
func downloadCSV(v *visit) (http.Handler, error) {
	script, changes, _, err := readScript(v.PostFormValue("script"))
	if err != nil || len(changes) > 0 {
		return nil, cmp.Or(err, fault.ErrInvalid.New("a download runs the script again, so it may only read; put the query in a script of its own"))
	}
	file, err := os.CreateTemp("", "tarn-result-")
	if err != nil {
		return nil, errSpool(err)
	}
	context.AfterFunc(v.Context(), func() { _ = errors.Join(file.Close(), os.Remove(file.Name())) })
	err = v.work(func(ctx context.Context) error {
		return v.run(ctx, script, func(result sql.Result) error { return v.writeCSV(bufio.NewWriter(file), result) })
	})
	return download("result.csv", "text/csv; charset=utf-8", file), err
}

func (v *visit) writeCSV(to *bufio.Writer, answer sql.Result) error {
	csv := result.CSV{Columns: answer.Columns}
	// The writer keeps its first error for Flush.
	size, _ := to.Write(csv.AppendHeader(nil))
	for values, err := range answer.All() {
		if err != nil {
			return err
		}
		n, err := to.Write(csv.AppendRow(to.AvailableBuffer(), values))
		if err != nil {
			return errSpool(err)
		}
		if size += n; int64(size) > v.MaxDownload {
			return rest.ErrTooLarge.New("the result is over the limit of %d bytes; narrow the query, or use `tarn sql --format csv`", v.MaxDownload)
		}
	}
	return errSpool(to.Flush())
}

func errSpool(err error) error {
	if err == nil {
		return nil
	}
	return storage.ErrFailed.New("the server cannot hold the result in its temporary directory: %w; make room there, or set its TMPDIR", err)
}
