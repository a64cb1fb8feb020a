// With `make run` serving the demo: npm install && npm start

import createClient from "openapi-fetch";
import type { paths } from "./heatlink.js";

const heatlink = createClient<paths>({ baseUrl: process.env.HEATLINK_URL ?? "http://127.0.0.1:8000" });
const dataset = "demo";
const user = "reader/42";

const added = await heatlink.POST("/v1/datasets/{dataset}/links", {
  params: { path: { dataset } },
  body: { links: [{ user, item: "book-1" }] },
});
if (added.error) throw new Error(added.error.detail);

const list = await heatlink.GET("/v1/datasets/{dataset}/users/{user}/recommendations", {
  params: { path: { dataset, user }, query: { limit: 3, lambda: 0.7, min_version: added.data.version } },
});
if (list.error) throw new Error(list.error.detail);

for (const item of list.data.items) console.log(item.score.toFixed(3), item.title);
