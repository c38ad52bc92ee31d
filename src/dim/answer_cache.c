/* Recent answers. A model asks the same few questions about its dims in each of its layers. */
#include "dim/store.h"

enum {
    REMEMBERED_ANSWERS = 512
};

typedef struct Answer {
    uint64_t version; /* of the facts under which it holds; 0 in an unused slot */
    Question question;
    Dim result;
} Answer;

/* From ids and not addresses, so that every run forgets the same answers. */
static uint64_t hash_dim(uint64_t hash, Dim dim)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    return ((hash + (uint64_t)dim.offset) * odd + (dim.terms ? dim.terms->id + 1 : 0)) * odd;
}

static bool same_question(const Question *x, const Question *y)
{
    return x->kind == y->kind && dim_identical(x->a, y->a) && dim_identical(x->b, y->b) &&
           dim_identical(x->zero, y->zero);
}

Dim cached_answer(DimStore *store, const Question *question, Dim (*work_out)(DimStore *store, const Question *question))
{
    if (!store->answers)
        store->answers = ARENA_ARRAY(store->arena, Answer, REMEMBERED_ANSWERS);
    uint64_t hash = hash_dim(hash_dim(hash_dim(question->kind, question->a), question->b), question->zero);
    Answer *answer = &store->answers[(hash >> 32) % REMEMBERED_ANSWERS];
    if (answer->version == store->version && same_question(&answer->question, question)) {
        store->effort += EFFORT_PER_OPERATION;
        return answer->result;
    }
    Dim result = work_out(store, question);
    if (!store->supposing) /* those facts are about to end */
        *answer = (Answer){store->version, *question, result};
    return result;
}
