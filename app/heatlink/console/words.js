// How the console names the API's options and values.

export const count = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (value, digits = 1) => `${(100 * value).toFixed(digits)}%`;
export const moment = (text) => new Date(text).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
export const shown = (value) => (Array.isArray(value) ? value.map(shown).join(", ") : value instanceof Object ? JSON.stringify(value) : `${value ?? "—"}`);

/** Each option's label, in forms and in the service's advice alike. */
export const LABELS = {
  table: "The file holds", user_column: "User column", item_column: "Item column", timestamp_column: "Time column",
  kind_column: "Kind column", weight_column: "Weight column", rating_column: "Rating column", min_rating: "Least rating",
  block_below: "Block if rated under", title_column: "Title column", categories_column: "Categories column",
  attribute_columns: "Attributes", missing: "Items that the file lacks", category_separator: "Category separator",
  item_separator: "Item separator", timestamp_format: "Time format", timezone: "Time zone", encoding: "Encoding",
  header: "First row", sheet: "Sheet", raw_ids: "Ids", layout: "Layout", label_column: "Column of names",
  ignore_columns: "Columns to ignore", row_column: "Column of rows", column_column: "Column of columns",
  value_column: "Column of values", threshold: "Least number that is a one", blank: "Blank cells", rank: "Rank",
  time_limit: "Seconds", false_positive_weight: "Price of an added one", max_factors_per_row: "Most factors for a row",
  max_columns_per_factor: "Most columns in a factor", fixed_factors: "Factors to keep", split: "Split", limit: "List length",
};

/** The labels of their values, where those are a choice. */
export const CHOICES = {
  table: { links: "Links", items: "Items" },
  header: { "": "Detect", true: "Header", false: "Data" },
  raw_ids: { "": "Repair", true: "Keep as written" },
  missing: { "": "Keep", hide: "Hide" },
  blank: { "": "Detect", zero: "Mean zero", unknown: "Are unknown" },
  split: { "": "Automatic", replay: "Replay", last: "Each user's last link", time: "By time", random: "At random" },
  layout: {
    "": "Detect", matrix: "A grid", pairs: "Pairs", transactions: "A list on each line",
    adjacency: "A name, then its list", categorical: "Categories",
  },
};

const OPTION = /'[^']*'|\b(?:[a-z]+_)+[a-z]+\b|(?<=\b(?:[Ss]et|or|and) )[a-z]+(?= to |[.,;])|(?<=\b[Ss]et )[a-z]+/g;

/** The service's message, with options and their values as the forms show them. */
export function inOurWords(message) {
  let choices = {};
  return message.replace(/\b(body|query)\./g, "").split(/(?<=[.;] )/).map((sentence) => sentence.replace(
    new RegExp(`${OPTION.source}|(?<=\\b(?:to|or) )[a-z]+`, "g"),
    (word) => {
      if (Object.hasOwn(choices, word)) return `“${choices[word]}”`;
      if (!Object.hasOwn(LABELS, word) || !(word.includes("_") || /\b[Ss]et\b/.test(sentence))) return word;
      choices = CHOICES[word] ?? {};
      return `“${LABELS[word]}”`;
    },
  )).join("");
}

const SYMBOLS = { lambda: "λ", theta: "θ" };
export function scoring({ algorithm, recent, lambda, ...parameters }) {
  const set = [["lambda", lambda], ...Object.entries(parameters).sort()].filter(([, value]) => value != null);
  const name = algorithm === "popular" && recent ? "trending" : algorithm;
  return [name, ...set.map(([key, value]) => `${SYMBOLS[key] ?? key.replace("_", " ")} ${value}`)].join(" · ");
}
