//go:build services

package samples

import (
	"os"
	"testing"

	"millrace/test/harness"
)

// cockroach is a PostgreSQL that stands in for the CockroachDB which three of the flows reach with its driver.
type cockroach struct {
	*harness.SQLServer
	authority string // Of its certificate, as PEM.
}

func startPostgres(t testing.TB) *cockroach {
	// One flow has a subquery with no alias, which version 15 refuses. It also pages through a table with no
	// ORDER BY, so every scan has to start at the top.
	server := harness.StartPostgres16(t, "synchronize_seqscans=off")
	certs, db := harness.NewCerts(t), server.NewDatabase(t)
	var dataDir string
	must(t, db.QueryRow("SHOW data_directory").Scan(&dataDir))
	// The server writes the files itself, since it accepts only a key that its own user owns.
	for name, file := range map[string]string{"server.crt": certs.Server.CertFile, "server.key": certs.Server.KeyFile} {
		db.MustExec(t, "COPY (SELECT string_to_table('"+read(t, file)+"', E'\\n')) TO '"+dataDir+"/"+name+"'")
	}
	must(t, os.Chmod(dataDir+"/server.key", 0o600))
	db.MustExec(t, "ALTER SYSTEM SET ssl = on")
	db.MustExec(t, "SELECT pg_reload_conf()")
	await(t, "ssl", rows(t, db, "SHOW ssl"), "on")
	for _, user := range []string{"root", "user"} {
		db.MustExec(t, `CREATE ROLE "`+user+`" SUPERUSER LOGIN PASSWORD '`+harness.Password+`'`)
	}
	return &cockroach{server, read(t, certs.CAFile)}
}

// database points the flow at a new database, in place of the named one.
func (s *sample) database(name string) *harness.Database {
	s.t.Helper()
	server := postgres.Get(s.t)
	db := server.NewDatabase(s.t)
	s.replace("(localhost:26257/)"+name, "${1}"+db.Name)
	s.address("localhost:26257", server.Addr)
	s.fill("Password", harness.Password)
	s.paths("/usr/local/var/postgres")
	s.write("usr/local/var/postgres/crdb-ca.crt", server.authority)
	return db
}

// rows returns a look at the result of a query with one column.
func rows(t testing.TB, db *harness.Database, query string) func() []string {
	return func() (lines []string) {
		result, err := db.Query(query)
		must(t, err)
		defer result.Close()
		for result.Next() {
			var line string
			must(t, result.Scan(&line))
			lines = append(lines, line)
		}
		must(t, result.Err())
		return lines
	}
}
