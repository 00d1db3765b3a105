from .answer_judge import AnswerJudge as AnswerJudge
from .answers import answer_f1 as answer_f1
from .answers import answer_overlap as answer_overlap
from .bertscore import BertScore as BertScore
from .text import distinct as distinct
from .text import text_metrics as text_metrics
