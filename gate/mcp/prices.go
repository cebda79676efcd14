package mcp

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"forum.bot/forum/catalogue"
)

// metaPrice is the member of a tool's _meta that has its price.
const metaPrice = "bot.forum/credits"

// withPrices adds each tool's price to a result of tools/list. MCP has no field for
// one, so it goes in the description for a model, and in _meta for a program.
func withPrices(result object, pricing *catalogue.Pricing) object {
	var tools []jsontext.Value
	if json.Unmarshal(result.get("tools"), &tools, lenient...) != nil {
		return result
	}
	for i, text := range tools {
		tool := objectIn(text)
		credits := pricing.ToolPrice(tool.text("name"))
		price := "Price: free."
		if credits > 0 {
			price = "Price: " + catalogue.Pricing{Unit: "call", Credits: &credits}.String() + " that succeeds."
		}
		tools[i] = tool.
			with("description", quote(strings.TrimSpace(tool.text("description")+"\n\n"+price))).
			with("_meta", objectIn(tool.get("_meta")).with(metaPrice, marshal(credits)).encode()).
			encode()
	}
	return result.with("tools", marshal(tools))
}
