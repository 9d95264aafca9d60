package bind

import (
	"strings"

	"tarn/internal/engine/query/scalars"
)

// inGo calls one of package scalars' functions on BLOBs, and gives a BLOB. It is NULL if any argument is.
func inGo(name scalars.Name, args ...template) template {
	list := make([]string, len(args))
	for i, arg := range args {
		list[i] = string(arg)
	}
	return inGoOnList(name, template("["+strings.Join(list, ", ")+"]"))
}

func inGoOnList(name scalars.Name, args template) template {
	return scalars.Dispatcher + "('" + template(name) + "', " + args + ")"
}

// textInGo is inGo for a function from the texts of its first n arguments to a text.
func textInGo(name scalars.Name, n int) template {
	args := make([]template, n)
	for i := range args {
		args[i] = textBytes("$" + number(i+1))
	}
	return "decode(" + inGo(name, args...) + ")"
}

func textBytes(value template) template { return "encode(CAST(" + value + " AS VARCHAR))" }

// orNullOnError evaluates the arguments outside TRY, which must not hide their errors.
func orNullOnError(f function) function {
	return func(c *call) Expr {
		args, enclose := c.hoist(c.args, func(arg Expr) bool { return !arg.literal && arg.uses != 0 })
		c.args = args
		x := f(c)
		sql := "TRY(" + x.SQL + ")"
		if enclose != nil {
			sql = enclose(sql)
		}
		return Expr{SQL: as(sql, x.Type), Type: x.Type, Nullable: true}
	}
}
