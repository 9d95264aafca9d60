// Package scalars holds the functions of Spark's that DuckDB's SQL cannot express. Generated SQL
// reaches them all through one function of DuckDB's, as each that is added slows its start.
package scalars

// Dispatcher is that function. It takes a Name and a list of arguments as BLOBs.
const Dispatcher = "tarn_call"

// Name picks a function.
type Name string

// The functions. Each one's own comment lists its arguments.
const (
	Murmur3      Name = "murmur3"
	XXHash64     Name = "xxhash64"
	SHA2         Name = "sha2"
	Encrypt      Name = "encrypt"
	Decrypt      Name = "decrypt"
	ParseNumber  Name = "parse_number"
	FormatNumber Name = "format_number"
	ConvertBase  Name = "convert_base"
	Soundex      Name = "soundex"
	Luhn         Name = "luhn"
	Mask         Name = "mask"
	RepairUTF8   Name = "repair_utf8"
	URLPart      Name = "url_part"
	CSVFields    Name = "csv_fields"
	JSONAt       Name = "json_at"
	JSONSchema   Name = "json_schema"
)

// Function computes one row's value. Numbers come and go as text, and nil is NULL.
type Function func(args []string) (*string, error)

// Find returns the function of that name.
func Find(name Name) Function { return functions[name] }

var functions = map[Name]Function{
	Murmur3: murmur3, XXHash64: xxhash64, SHA2: sha2, Encrypt: encrypt, Decrypt: decrypt,
	ParseNumber: parseNumber, FormatNumber: formatNumber, ConvertBase: convertBase,
	Soundex: soundex, Luhn: luhn, Mask: mask, RepairUTF8: repairUTF8, URLPart: urlPart,
	CSVFields: csvFields, JSONAt: jsonAt, JSONSchema: jsonSchema,
}
