/* The most likely sequence of tags under a linear-chain model. */
#include "kernels/cpu/general.h"

typedef struct Decoder {
    const Tensor *emissions;
    const double *transitions; /* [from, to] */
    int64_t tags;
    bool has_boundary_tags;
    double *scores, *next;  /* of the best path that ends in each tag */
    int64_t *previous_tags; /* [step, tag] */
} Decoder;

/* The first tag with the highest sum of its score and, where |to| is not negative, of its transition to that tag. */
static int64_t best_tag(const Decoder *decoder, int64_t to, double *score)
{
    int64_t best = 0;
    for (int64_t tag = 0; tag < decoder->tags; tag++) {
        double total = decoder->scores[tag] + (to < 0 ? 0 : decoder->transitions[tag * decoder->tags + to]);
        if (tag == 0 || total > *score) {
            best = tag;
            *score = total;
        }
    }
    return best;
}

static void add_boundary(const Decoder *decoder, int64_t boundary_tag)
{
    for (int64_t tag = 0; decoder->has_boundary_tags && tag < decoder->tags; tag++)
        decoder->scores[tag] += decoder->transitions[boundary_tag * decoder->tags + tag];
}

/* Fills the first |length| entries of |path| and returns its score. Even an empty sequence is scored by one step. */
static double decode(const Decoder *decoder, int64_t sample, int64_t length, int64_t *path)
{
    int64_t tags = decoder->tags;
    Span emitted = {decoder->emissions, sample * decoder->emissions->dims[1] * tags, 1, tags};
    load_reals(emitted, decoder->scores);
    add_boundary(decoder, tags - 1);
    for (int64_t step = 1; step < length; step++) {
        for (int64_t tag = 0; tag < tags; tag++)
            decoder->previous_tags[step * tags + tag] = best_tag(decoder, tag, &decoder->next[tag]);
        emitted.offset += tags;
        load_reals(emitted, decoder->scores);
        for (int64_t tag = 0; tag < tags; tag++)
            decoder->scores[tag] += decoder->next[tag];
    }
    if (length > 0)
        add_boundary(decoder, tags - 2);
    double score = 0;
    int64_t tag = best_tag(decoder, -1, &score);
    for (int64_t step = length - 1; step >= 0; step--) {
        path[step] = tag;
        tag = decoder->previous_tags[step * tags + tag];
    }
    return score;
}

Status run_viterbi(const KernelCall *call)
{
    const Tensor *emissions = &call->inputs[VITERBI_EMISSIONS];
    int64_t batch = emissions->dims[0];
    int64_t steps = emissions->dims[1];
    Decoder decoder = {emissions, converted(call, &call->inputs[VITERBI_TRANSITIONS], DTYPE_F64).data,
                       emissions->dims[2], call->op->viterbi.has_boundary_tags};
    if (steps == 0 || decoder.tags < (decoder.has_boundary_tags ? 2 : 1))
        return FAIL(call->diag, STATUS_REJECTED, "there are too few steps or tags");
    const int64_t *lengths;
    TRY(load_lengths(call, VITERBI_LENGTHS, batch, steps, &lengths));
    int64_t longest = 0;
    for (int64_t sample = 0; sample < batch; sample++)
        longest = larger(longest, lengths[sample]);
    decoder.scores = ARENA_ARRAY(call->scratch, double, decoder.tags);
    decoder.next = ARENA_ARRAY(call->scratch, double, decoder.tags);
    decoder.previous_tags = ARENA_ARRAY(call->scratch, int64_t, longest * decoder.tags);
    int64_t *paths = ARENA_ARRAY(call->scratch, int64_t, batch * longest);
    const Tensor *scores = size_output(call, 0, batch);
    for (int64_t sample = 0; sample < batch; sample++)
        tensor_set_float(scores, sample, decode(&decoder, sample, lengths[sample], paths + sample * longest));
    if (call_output(call, VITERBI_OUT_PATHS))
        store_integers(whole_span(size_output(call, VITERBI_OUT_PATHS, longest)), paths);
    return STATUS_OK;
}
