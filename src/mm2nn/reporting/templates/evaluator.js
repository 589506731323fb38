// Runs a program as generators/browser.py prints it, a row at a time. NaN is a gap, in numbers and in texts.
// This is a template: the table of functions comes from ir/functions.py.

const isGap = (value) => value !== value;
const finite = (operation) => (...values) => {
  const result = operation(...values);
  return Number.isFinite(result) ? result : NaN;
};
const whole = (operation) => (...values) => (values.some(isGap) ? NaN : operation(...values));
const comparison = (compare) => (a, b) => (isGap(a) || isGap(b) ? NaN : +compare(a, b));
const BLANKS = /^(?:[^\S\ufeff]|[\x1c-\x1f\x85])+|(?:[^\S\ufeff]|[\x1c-\x1f\x85])+$/g; // as the engine counts them

const FUNCTIONS = {
{% for name, body in javascript.items() %}
  "{{ name }}": {{ "finite(%s)" % body if functions[name].partial else body }},
{% endfor %}
};

function unpacked(Kind, base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Kind(bytes.buffer);
}

const ACTIVATIONS = {
  identity: (sums) => sums,
  tanh: (sums) => sums.map(Math.tanh),
  logistic: (sums) => sums.map((sum) => 0.5 + 0.5 * Math.tanh(0.5 * sum)),
  rectifier: (sums) => sums.map((sum) => Math.max(sum, 0)),
  softmax(sums) {
    const most = Math.max(...sums), powers = sums.map((sum) => Math.exp(sum - most));
    const total = powers.reduce((a, b) => a + b);
    return powers.map((power) => power / total);
  },
};

function dense(layer) {
  const weights = unpacked(Float64Array, layer.weights), biases = [...unpacked(Float64Array, layer.biases)];
  return (x) => ACTIVATIONS[layer.activation](biases.map((bias, neuron) => {
    let sum = 0;
    for (let i = 0, start = neuron * x.length; i < x.length; i++) sum += x[i] * weights[start + i];
    return sum + bias;
  }));
}

const ESTIMATORS = {
  network(spec) {
    const layers = spec.layers.map(dense);
    return (x) => layers.reduce((values, layer) => layer(values), x);
  },
  forest(spec) {
    const [roots, feature, left, right] = [spec.roots, spec.feature, spec.left, spec.right].map((part) => unpacked(Int32Array, part));
    const number = unpacked(Float64Array, spec.number), gapGoesLeft = unpacked(Uint8Array, spec.gap_goes_left);
    return (x) => {
      let sum = 0;
      for (let node of roots) {
        while (feature[node] >= 0) {
          const value = x[feature[node]];
          node = value <= number[node] || (isGap(value) && gapGoesLeft[node]) ? left[node] : right[node];
        }
        sum += number[node];
      }
      return [sum];
    };
  },
  kernel(spec) {
    const centres = unpacked(Float64Array, spec.centres), weights = unpacked(Float64Array, spec.weights);
    return (x) => {
      let sum = 0;
      for (let centre = 0, at = 0; centre < weights.length; centre++) {
        let squares = 0;
        for (let i = 0; i < x.length; i++, at++) squares += (x[i] - centres[at]) * (x[i] - centres[at]);
        sum += weights[centre] * Math.exp(-Math.min(squares, 80));
      }
      return [sum];
    };
  },
};

function compiled(expression, slots) {
  if (typeof expression !== "object") return () => expression;
  if ("slot" in expression) return () => slots[expression.slot];
  if ("number" in expression) return () => Number(expression.number);
  const apply = FUNCTIONS[expression[0]], parts = expression.slice(1).map((part) => compiled(part, slots));
  const [a, b, c] = parts;
  const short = [null, () => apply(a()), () => apply(a(), b()), () => apply(a(), b(), c())];
  return short[parts.length] ?? (() => apply(...parts.map((part) => part())));
}

// Gives a function from the fields' values to the outputs' values, both in the program's order.
function evaluator(program) {
  const slots = [];
  const steps = program.steps.map((step) => {
    if (!step.estimator) {
      const value = compiled(step.expression, slots);
      return () => (slots[step.slot] = value());
    }
    const estimate = ESTIMATORS[step.estimator.kind](step.estimator), features = new Float64Array(step.needs.length);
    return () => {
      step.needs.forEach((slot, place) => (features[place] = slots[slot]));
      estimate(features).forEach((value, place) => (slots[step.slot + place] = value));
    };
  });
  return (fields) => {
    fields.forEach((value, slot) => (slots[slot] = value ?? NaN));
    for (const step of steps) step();
    return program.outputs.map((slot) => slots[slot]);
  };
}
