// Tarn is a self-hosted lakehouse catalog for Delta Lake tables.
package main

import (
	"os"

	"tarn/internal/engine/query/isolate"
	"tarn/internal/interfaces/cli"
)

func main() {
	isolate.RunIfChild()
	deferFirstCollection()
	os.Exit(cli.Run(os.Args[1:]))
}
