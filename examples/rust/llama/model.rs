//! One step of greedy decoding as one program. Its whole state is in its inputs, which it updates
//! in place, so every step is the same call.

use warpfuse::{DType, Graph, OutOfRange, Program, Result, StorageMut, Tensor, Value};

const EPSILON: f64 = 1e-5;
const ROPE_BASE: f64 = 10000.0;
const CHECKED: OutOfRange = OutOfRange::Error;

pub struct Config {
    pub layers: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_width: usize,
    pub hidden: usize,
    pub vocabulary: usize,
    pub steps: usize,
}

#[derive(Clone, Copy)]
pub enum Role {
    /// A weight, drawn evenly from `mean - spread` to `mean + spread`.
    Weight { mean: f32, spread: f32 },
    /// It starts as zeros, and each step updates it.
    State,
}

/// An input of float32.
pub struct Parameter {
    pub name: String,
    pub shape: Vec<usize>,
    pub role: Role,
}

pub struct Llama {
    pub step: Program,
    pub steps: usize,
    /// The inputs after `tokens` and `position`.
    pub parameters: Vec<Parameter>,
}

/// The memory of a model's inputs, in any kind of storage.
pub struct Memory<Integers, Floats> {
    pub tokens: Integers,
    pub position: Integers,
    pub parameters: Vec<Floats>,
}

impl Llama {
    pub fn new(config: &Config) -> Result<Self> {
        let graph = Graph::new()?;
        let tokens = graph.input("tokens", DType::I64, &[Some(config.steps + 1)])?;
        let position = graph.input("position", DType::I64, &[])?;
        let mut builder = Builder { config, graph, position: position.clone(), parameters: vec![] };

        let logits = builder.logits(&tokens.take(&position, 0, CHECKED))?;
        builder.append("logits", &logits)?;
        let next = &position + 1;
        tokens.update(tokens.update_slice(logits.argmax(-1, true), 0, &next, CHECKED))?;
        position.update(next)?;

        let step = Program::new(&builder.graph)?;
        Ok(Self { step, steps: config.steps, parameters: builder.parameters })
    }

    pub fn inputs<'a>(
        &self,
        memory: &'a mut Memory<impl StorageMut, impl StorageMut>,
    ) -> Result<Vec<Tensor<'a>>> {
        let mut inputs = vec![
            Tensor::new_mut(&mut memory.tokens, &[self.steps + 1])?,
            Tensor::new_mut(&mut memory.position, &[])?,
        ];
        for (parameter, data) in self.parameters.iter().zip(&mut memory.parameters) {
            inputs.push(match parameter.role {
                Role::Weight { .. } => Tensor::new(data, &parameter.shape)?,
                Role::State => Tensor::new_mut(data, &parameter.shape)?,
            });
        }
        Ok(inputs)
    }
}

struct Builder<'c> {
    config: &'c Config,
    graph: Graph,
    position: Value,
    parameters: Vec<Parameter>,
}

impl Builder<'_> {
    fn logits(&mut self, token: &Value) -> Result<Value> {
        let Config { layers, heads, head_width, vocabulary, .. } = *self.config;
        let role = Role::Weight { mean: 0.0, spread: 2.0 };
        let embedding = self.parameter("embedding", &[vocabulary, heads * head_width], role)?;
        let mut x = embedding.take(token, 0, CHECKED);
        for layer in 0..layers {
            x = self.attention(layer, &x)? + x;
            x = self.feed_forward(layer, &x)? + x;
        }
        let x = self.norm("norm", &x)?;
        self.linear("head", &x, vocabulary)
    }

    fn attention(&mut self, layer: usize, x: &Value) -> Result<Value> {
        let Config { heads, kv_heads, head_width, steps, .. } = *self.config;
        let name = |part| format!("{layer}.{part}");
        let x = self.norm(&name("attention_norm"), x)?;
        let mut project = |part, count| -> Result<Value> {
            let flat = self.linear(&name(part), &x, count * head_width)?;
            Ok(flat.reshape([kv_heads, count / kv_heads, head_width]))
        };
        let (q, k, v) = (project("q", heads)?, project("k", kv_heads)?, project("v", kv_heads)?);

        // The axes are [step, KV head, query of that head, feature].
        let keys = self.append(&name("keys"), &self.rotate(&k))?;
        let values = self.append(&name("values"), &v)?;
        let scores = (keys * self.rotate(&q)).sum(-1, true) / (head_width as f64).sqrt();
        let step = self.graph.arange(0, steps, 1, DType::I64).expand_dims(&[1, 2, 3]);
        let shares =
            step.less_equal(&self.position).where_cond(scores, f64::NEG_INFINITY).softmax(0);
        let mixed = (shares * values).sum(0, false).reshape([-1]);
        self.linear(&name("out"), &mixed, heads * head_width)
    }

    fn feed_forward(&mut self, layer: usize, x: &Value) -> Result<Value> {
        let name = |part| format!("{layer}.{part}");
        let x = self.norm(&name("feed_forward_norm"), x)?;
        let gate = self.linear(&name("gate"), &x, self.config.hidden)?;
        let up = self.linear(&name("up"), &x, self.config.hidden)?;
        self.linear(&name("down"), &(gate.silu() * up), sizes(&x)?[0])
    }

    /// RoPE, with feature i paired with feature i + half.
    fn rotate(&self, x: &Value) -> Value {
        let half = self.config.head_width / 2;
        let pair = self.graph.arange(0, half, 1, DType::F32);
        let angle = (pair * (-ROPE_BASE.ln() / half as f64)).exp() * &self.position;
        let (sin, cos) = (angle.sin(), angle.cos());
        let (a, b) = (x.slice(-1, ..half, 1), x.slice(-1, half.., 1));
        self.graph.concat([&a * &cos - &b * &sin, &b * &cos + &a * &sin], -1)
    }

    /// Writes `row` into a cache at this step's position, and gives the whole cache.
    fn append(&mut self, name: &str, row: &Value) -> Result<Value> {
        let shape = [vec![self.config.steps], sizes(row)?].concat();
        let cache = self.parameter(name, &shape, Role::State)?;
        cache.update(cache.update_slice(row.expand_dims(&[0]), 0, &self.position, CHECKED))
    }

    fn norm(&mut self, name: &str, x: &Value) -> Result<Value> {
        let weight = self.parameter(name, &sizes(x)?, Role::Weight { mean: 1.0, spread: 0.25 })?;
        Ok(x.rms_norm(-1, Some(&weight), EPSILON))
    }

    /// For one token, a product of a matrix and a vector is a broadcast multiply and a sum.
    fn linear(&mut self, name: &str, x: &Value, outputs: usize) -> Result<Value> {
        let inputs = sizes(x)?[0];
        let role = Role::Weight { mean: 0.0, spread: 2.0 / (inputs as f32).sqrt() };
        Ok((self.parameter(name, &[outputs, inputs], role)? * x).sum(-1, false))
    }

    fn parameter(&mut self, name: &str, shape: &[usize], role: Role) -> Result<Value> {
        self.parameters.push(Parameter { name: name.into(), shape: shape.into(), role });
        self.graph.input(name, DType::F32, &shape.iter().copied().map(Some).collect::<Vec<_>>())
    }
}

/// Every size in this graph is fixed.
fn sizes(x: &Value) -> Result<Vec<usize>> {
    Ok(x.shape()?.into_iter().flatten().collect())
}
