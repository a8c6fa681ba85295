// The search syntax: terms between commas, each a part of a row's name or a condition `column=value`.
// Names and values may contain commas and equals signs, so a term is resolved against the table.

const MAX_COMPLETIONS = 8;
const MIN_SIMILARITY = 0.3;

/** The indices of the names equal to `text` or, if there are none, equal to it apart from case. */
function findNameIndices(names, text) {
  const findAll = (isMatch) => range(0, names.length).filter((index) => isMatch(names[index]));
  const exact = findAll((name) => name === text);
  const lowercase = text.toLowerCase();
  return exact.length ? exact : findAll((name) => name.toLowerCase() === lowercase);
}

/** 2 for a prefix, 1 for a substring, and otherwise the Dice coefficient of the bigrams. */
function createSimilarityScorer(text) {
  const listBigrams = (word) => new Set(range(0, word.length + 1).map((i) => ` ${word} `.slice(i, i + 2)));
  const query = text.toLowerCase();
  const queryBigrams = listBigrams(query);
  return (candidate) => {
    const name = candidate.toLowerCase();
    if (name.includes(query)) return name.startsWith(query) ? 2 : 1;
    const bigrams = listBigrams(name);
    return (2 * bigrams.intersection(queryBigrams).size) / (bigrams.size + queryBigrams.size);
  };
}

function findSimilarNames(names, text, minScore = MIN_SIMILARITY) {
  const getScore = createSimilarityScorer(text);
  return names
    .map((name) => [name, getScore(name)])
    .filter(([, score]) => score >= minScore)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MAX_COMPLETIONS)
    .map(([name]) => name);
}

class SearchParser {
  constructor(hypotheses) {
    const { columns, outcomes, allRows } = hypotheses;
    this.hypotheses = hypotheses;
    /** The columns and then the outcome. */
    this.fields = outcomes ? [...columns, "outcome"] : columns;
    this.lowercaseNames = allRows.map((row) => hypotheses.getFullName(row).toLowerCase());
  }

  /**
   * Returns the terms. Each has `test(row)` and its `text`, and may have `exactRow`, a `hint`
   * and `completions`, which are replacements for the text.
   */
  parseSearch(search) {
    const pieces = search.split(",");
    const terms = [];
    while (pieces.length) {
      let count = pieces.length;
      const resolveFirst = () => this.resolveTerm(pieces.slice(0, count).join(",").trim());
      let term = resolveFirst();
      for (; !term && count > 1; term = resolveFirst()) count--;
      const text = pieces.splice(0, count).join(",").trim();
      if (text) terms.push({ text, ...(term ?? this.diagnoseTerm(text)) });
    }
    return terms;
  }

  getValue(row, field) {
    const { hypotheses } = this;
    return field < hypotheses.columns.length ? hypotheses.getLabel(row, field) : hypotheses.outcomes[row];
  }

  listValues(field) {
    return [...new Set(this.hypotheses.allRows.map((row) => this.getValue(row, field)))];
  }

  /** Every way to read `text` as [name, value]. */
  listSplits(text) {
    return [...text.matchAll(/=/g)].map(({ index }) => [
      text.slice(0, index).trim(),
      text.slice(index + 1).trim(),
    ]);
  }

  createCondition(field, value) {
    const values = this.listValues(field);
    const indices = findNameIndices(values, value);
    return indices.length === 1 ? { test: (row) => this.getValue(row, field) === values[indices[0]] } : null;
  }

  resolveTerm(text) {
    const splits = this.listSplits(text);
    // A one-hot column is named like a condition, and stands for its yes.
    const oneHotSplits = splits.map(([name, value]) => [`${name}=${value}`, "yes"]);
    const exactRow = this.hypotheses.findRow(text);
    for (const [name, value] of exactRow === undefined ? [...splits, ...oneHotSplits] : []) {
      for (const field of findNameIndices(this.fields, name)) {
        const condition = this.createCondition(field, value);
        if (condition) return condition;
      }
    }
    const lowercase = text.toLowerCase();
    const test = (row) => this.lowercaseNames[row].includes(lowercase);
    const { allRows, names, merged } = this.hypotheses;
    const matches = allRows.filter(test);
    if (!matches.length) return null;
    const hasName = (row) =>
      [names[row], ...(merged.get(row) ?? [])].some((name) => name.toLowerCase() === lowercase);
    const completions = this.fields.filter((name) => name.toLowerCase().startsWith(lowercase));
    return {
      test,
      exactRow: exactRow ?? matches.find(hasName),
      completions: completions.slice(0, MAX_COMPLETIONS).map(formatFieldCompletion),
    };
  }

  /** Explain a term that matches nothing, and offer the nearest that do. */
  diagnoseTerm(text) {
    const { outcomes, names } = this.hypotheses;
    const splits = this.listSplits(text);
    for (const [name, value] of splits) {
      const [field] = findNameIndices(this.fields, name);
      if (field === undefined) continue;
      const values = findSimilarNames(this.listValues(field), value, 0);
      return {
        test: () => !value,
        hint: value ? `No row has ${this.fields[field]} = ${value}.` : undefined,
        completions: values.map((each) => `${this.fields[field]}=${each}`),
      };
    }
    const [name, value] = splits[0] ?? [text];
    const fields = findSimilarNames(this.fields, this.fields.some((each) => each.includes("=")) ? text : name);
    const completions = fields.map((field) => formatFieldCompletion(field) + (field.includes("=") ? "" : (value ?? "")));
    // A class does not record the name of its outcome column, so any name that is no column's may be it.
    const outcomeCondition = outcomes && value && this.createCondition(this.fields.length - 1, value);
    if (outcomeCondition)
      return { ...outcomeCondition, hint: `Showing the rows with the outcome ${value}.`, completions };
    return {
      test: () => false,
      hint: splits.length ? `No column matches ${text}.` : `No row’s name contains ${text}.`,
      completions: [...completions, ...(splits.length ? [] : findSimilarNames(names, text))],
    };
  }
}

const formatFieldCompletion = (name) => (name.includes("=") ? name : `${name}=`);
