package report

import (
	_ "embed" // the page's template
	"html/template"
	"io"
	"path/filepath"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed style.css
	style template.CSS
)

// HTML writes the report as one page, which has no script and loads nothing.
func HTML(w io.Writer, r *simulate.Result, policyPath string, logs []string) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"safe": terminal.Safe, "base": filepath.Base, "number": number, "quantity": quantity, "period": period, "totals": totals,
		"policyTable": policyTable, "routeTable": routeTable, "refusedTable": refusedTable, "delayedTable": delayedTable,
		"enforced": enforced, "changeTitle": changeTitle, "changeLists": changeLists, "refusalsChart": refusalsChart,
		"facts": facts, "gaps": gaps, "lineLists": lineLists, "trafficChart": trafficChart, "peaksChart": peaksChart,
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(w, struct {
		Result *simulate.Result
		Path   string
		Logs   []string
		Style  template.CSS
	}{r, policyPath, logs, style})
}
