package syntax

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/formats/delta/evolve"
	"tarn/internal/ground/slice"
	"tarn/internal/ground/types"
)

// MaxPrecision is the most digits that a decimal has.
const MaxPrecision = 38

// DeclaredTypeKey is the metadata in which Spark keeps the declared type of a
// column that holds CHAR or VARCHAR.
const DeclaredTypeKey = "__CHAR_VARCHAR_TYPE_STRING"

// TextLimit returns n for the declared types CHAR(n), which is padded, and VARCHAR(n).
func TextLimit(t types.Type) (n int, padded, ok bool) {
	rest, varying := strings.CutPrefix(string(t.Kind), "var")
	if !strings.HasPrefix(rest, "char(") {
		return 0, false, false
	}
	_, err := fmt.Sscanf(rest, "char(%d)", &n)
	return n, !varying, err == nil
}

// Stored returns a declared type with STRING in place of CHAR and VARCHAR.
func Stored(t types.Type) types.Type {
	if _, _, ok := TextLimit(t); ok {
		return types.Of(types.String)
	}
	if t.Key != nil {
		t.Key = new(Stored(*t.Key))
	}
	if t.Element != nil {
		t.Element = new(Stored(*t.Element))
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = Stored(t.Fields[i].Type)
	}
	return t
}

func (p *parser) dataType() types.Type { return Stored(p.declaredType()) }

func (p *parser) declaredType() types.Type {
	defer p.restore(p.depth)
	p.descend()
	if p.peek(0).kind != wordToken {
		p.expected("a data type")
	}
	word := p.take()
	switch word.text {
	case "DECIMAL", "DEC", "NUMERIC":
		return p.decimalType(word.Pos)
	case "CHAR", "CHARACTER":
		return types.Of(types.Kind(fmt.Sprintf("char(%d)", parenthesized(p, p.integer))))
	case "VARCHAR":
		return types.Of(types.Kind(fmt.Sprintf("varchar(%d)", parenthesized(p, p.integer))))
	case "INTERVAL":
		from, to := p.unitRange()
		return IntervalOf(from, to)
	case "ARRAY":
		p.expect("<")
		element := p.declaredType()
		p.closeAngle()
		return types.ArrayOf(element)
	case "MAP":
		p.expect("<")
		key := p.declaredType()
		p.expect(",")
		value := p.declaredType()
		p.closeAngle()
		return types.MapOf(key, value)
	case "STRUCT":
		p.expect("<")
		fields := commaList(p, p.structField)
		p.closeAngle()
		return types.StructOf(fields...)
	}
	kind := primitiveKind(word.text)
	if kind == "" {
		p.fail(ErrDataType, word.Pos, "the data type %s is not supported; use one such as INT, STRING, DECIMAL(10,2) or TIMESTAMP", word.text)
	}
	return types.Of(kind)
}

func primitiveKind(word string) types.Kind {
	switch word {
	case "TINYINT":
		return types.Byte
	case "SMALLINT":
		return types.Short
	case "INT":
		return types.Integer
	case "BIGINT":
		return types.Long
	case "REAL":
		return types.Float
	case "TIMESTAMP_LTZ":
		return types.Timestamp
	case "VOID", "BOOLEAN", "BYTE", "SHORT", "INTEGER", "LONG", "FLOAT", "DOUBLE", "STRING", "BINARY", "DATE", "TIMESTAMP", "TIMESTAMP_NTZ", "VARIANT":
		return types.Kind(strings.ToLower(word))
	}
	return ""
}

// closeAngle takes a >, which in ARRAY<INT>=x is half of a token.
func (p *parser) closeAngle() {
	if p.at(">=") {
		p.peek(0).text = "="
		return
	}
	p.expect(">")
}

func (p *parser) decimalType(pos Pos) types.Type {
	precision, scale := int64(10), int64(0)
	if p.accept("(") {
		precision = p.integer()
		if p.accept(",") {
			scale = p.integer()
		}
		p.expect(")")
	}
	if precision < 1 || precision > MaxPrecision || scale > precision {
		p.fail(ErrPrecision, pos, "a decimal has a precision of 1 to %d, and a scale no greater than that", MaxPrecision)
	}
	return types.DecimalOf(int(precision), int(scale))
}

func (p *parser) structField() types.Field {
	field := types.Field{Name: p.identifier()}
	p.accept(":")
	field.Type = p.declaredType()
	field.Nullable = !p.accept("NOT NULL")
	if p.accept("COMMENT") {
		evolve.Annotate(&field, types.CommentKey, p.text())
	}
	return field
}

// TypeSQL is Type.String with names quoted, so that ParseType reads it back.
func TypeSQL(t types.Type) string {
	switch t.Kind {
	case types.Array:
		return "array<" + TypeSQL(*t.Element) + ">"
	case types.Map:
		return "map<" + TypeSQL(*t.Key) + "," + TypeSQL(*t.Element) + ">"
	case types.Struct:
		fields := slice.Map(t.Fields, func(f types.Field) string { return QuoteName(f.Name) + ":" + TypeSQL(f.Type) })
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return t.String()
}
