/* SPDX-License-Identifier: BSD-3-Clause */

/* A circular list. The soft HCA may not use UCX's, and glibc's needs a head. */

#ifndef SH_LIST_H_
#define SH_LIST_H_

#include <stddef.h>

typedef struct sh_list {
    struct sh_list *prev, *next;
} sh_list_t;

#define SH_LIST(name) sh_list_t name = { &(name), &(name) }

#define sh_container_of(pointer, type, member) \
    ((type *)((char *)(pointer)-offsetof(type, member)))

#define sh_list_first(head, type, member) \
    sh_container_of((head)->next, type, member)

/* The body may remove the current item, but no other. */
#define sh_list_for_each(item, head, member) \
    for (sh_list_t *at_ = (head)->next, *next_; \
         (at_ != (head)) && \
         (next_ = at_->next, \
         (item) = sh_container_of(at_, __typeof__(*(item)), member), 1); \
         at_ = next_)

static inline void sh_list_init(sh_list_t *link)
{
    link->prev = link;
    link->next = link;
}

/* Of a head: has no items. Of an item: is in no list. */
static inline int sh_list_is_empty(const sh_list_t *link)
{
    return link->next == link;
}

/* Harmless on an item that is in no list */
static inline void sh_list_remove(sh_list_t *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    sh_list_init(link);
}

static inline void sh_list_append(sh_list_t *head, sh_list_t *link)
{
    link->prev       = head->prev;
    link->next       = head;
    head->prev->next = link;
    head->prev       = link;
}

#endif
