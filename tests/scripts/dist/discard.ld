/* Nothing unwinds in a static binary, so the tables for it are left out. */
SECTIONS {
  /DISCARD/ : { *(.eh_frame .gcc_except_table* .ARM.exidx* .ARM.extab* .comment .pdr) }
} INSERT AFTER .text;
