package console

import (
	"net/http"

	"forum.bot/forum/catalogue"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/web"
	"forum.bot/forum/platform"
)

var (
	frontPage     = newPage[storefront]("front")
	termsPage     = newPage[contracts.Terms]("terms")
	supportPage   = newPage[string]("support")
	referencePage = newPage[[]contracts.ErrorEntry]("reference")
)

type storefront struct {
	Agents platform.ForAgents
	Offers []offer
}

type offer struct {
	*catalogue.Listing
	Health catalogue.HealthReport
	Price  string
}

func (v *visit) front() error {
	reports, err := v.core.Status(v.ctx(), v.principal)
	if err != nil {
		return err
	}
	index := v.core.Index()
	front := storefront{Agents: index.ForAgents}
	for i := range index.Products {
		product := &index.Products[i]
		front.Offers = append(front.Offers, offer{Listing: product, Health: reports[i], Price: product.Pricing.String()})
	}
	return frontPage.show(v, front)
}

func (v *visit) terms() error {
	terms, err := v.core.Terms(v.ctx(), v.principal, v.c.QueryParam("version"))
	if err != nil {
		return err
	}
	return termsPage.show(v, terms)
}

// support links to the seller's own support, if that is not this very page.
func (v *visit) support() error {
	if links := v.core.Links; links.Support != links.Site+"/support" {
		return supportPage.show(v, links.Support)
	}
	return supportPage.show(v, "")
}

func (v *visit) errorReference() error { return referencePage.show(v, contracts.Errors) }

func (v *visit) index() error { return web.JSON(v.c, http.StatusOK, v.core.Index()) }

func (v *visit) lastTerms() error {
	return web.JSON(v.c, http.StatusOK, v.core.Contracts.CurrentTerms())
}
