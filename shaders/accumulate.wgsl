// Averages gradients over a step's batches.

struct Args { weight: f32 }

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> gradients: array<vec4f>;
@group(0) @binding(2) var<storage, read> controls: array<f32>;
@group(0) @binding(3) var<storage, read_write> total: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    if index < arrayLength(&total) {
        total[index] = gradients[index] * args.weight + select(vec4f(), total[index], controls[CONTINUES] != 0.0);
    }
}
